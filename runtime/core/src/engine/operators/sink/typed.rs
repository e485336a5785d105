//! The typed half of a sink's task.

use std::{any::Any, collections::VecDeque, marker::PhantomData, ops::Range};

use crate::api::{Held, Result, Resuming, Sink, Task, Time, decode, encode};
use crate::engine::protocol::{Batch, Make, Mode, Parcel, Prepared, Spelt};
use crate::engine::task::{Context, Fed};

/// A sink whose batches are JSON.
pub trait AnySink {
    /// With a list, it holds the tuples that are in turn, and lists each with its number.
    fn write(
        &mut self,
        parcel: &mut dyn Parcel,
        held: Option<&mut Vec<(Held, usize)>>,
        cx: &mut Context,
    ) -> Result<Fed>;
    fn write_held(&mut self, number: usize, time: Time) -> Result<()>;
    /// Builds the sink anew, and keeps what it holds.
    fn rebuild(&mut self, task: Task) -> Result<()>;
    /// Gives the batch and its mark.
    fn prepare(
        &mut self,
        txid: u64,
        watermark: Option<Time>,
    ) -> Result<Option<(String, Option<String>)>>;
    fn disagreement(&mut self, store: &Resuming) -> Result<Option<String>>;
    /// The outer error says that the batch is not of its type.
    fn publish(&mut self, batch: &Prepared, reads_back: bool) -> Result<Result<()>>;
}

enum Input<T> {
    Tuple(T),
    Text(Range<usize>),
}

impl<T> Input<T> {
    fn moved(self, from: &str, to: &mut String) -> Self {
        let Self::Text(place) = self else { return self };
        to.push_str(&from[place.clone()]);
        Self::Text(to.len() - place.len()..to.len())
    }

    #[inline]
    fn write<S: Sink<In = T>>(self, text: &str, time: Time, sink: &mut S) -> Result<()> {
        sink.set_time(time);
        match (self, S::AS_TEXT) {
            (Self::Tuple(tuple), _) => sink.write(tuple),
            (Self::Text(place), Some(as_text)) => (as_text.write)(sink, &text[place]),
            (Self::Text(_), None) => unreachable!("only a sink of text gets any"),
        }
    }
}

pub struct Typed<M, S: Sink> {
    sink: S,
    make: Make<S>,
    held: Vec<Option<Input<S::In>>>,
    held_text: String,
    /// Its batches by txid, which spares reading them back.
    prepared: VecDeque<(u64, S::Prepared)>,
    mode: PhantomData<M>,
}

impl<M, S: Sink> Typed<M, S> {
    pub fn new(make: &Make<S>, task: Task) -> Result<Self> {
        let (held, held_text, prepared) = Default::default();
        Ok(Self {
            sink: make(task)?,
            make: make.clone(),
            held,
            held_text,
            prepared,
            mode: PhantomData,
        })
    }
}

impl<M: Mode, S: Sink<In: 'static>> AnySink for Typed<M, S> {
    fn write(
        &mut self,
        parcel: &mut dyn Parcel,
        mut held: Option<&mut Vec<(Held, usize)>>,
        cx: &mut Context,
    ) -> Result<Fed> {
        if held.as_ref().is_some_and(|held| held.is_empty()) {
            self.held.clear();
            self.held_text.clear();
        }
        let has_event_time = M::TIMED && cx.job.plan.has_event_time(cx.node);
        let mut take = |input: Input<S::In>, text: &str, cx: &mut Context| match &mut held {
            Some(held) if M::TIMED && cx.maker().is_in_turn => {
                held.push((cx.hold(), self.held.len()));
                self.held.push(Some(input.moved(text, &mut self.held_text)));
                Ok(())
            }
            _ => {
                if M::TIMED {
                    cx.trace(|| Some("takes a tuple out of turn".into()));
                }
                input.write(
                    text,
                    if has_event_time { cx.stamp.time } else { cx.now },
                    &mut self.sink,
                )
            }
        };
        match (&mut *parcel as &mut dyn Any)
            .downcast_mut()
            .filter(|_| const { S::AS_TEXT.is_some() })
        {
            Some(Spelt { text, places }) => {
                places.each::<M>(usize::MAX, cx, |place, cx| take(Input::Text(place), text, cx))
            }
            None => Batch::of(parcel)
                .each::<M>(usize::MAX, cx, |tuple, cx| take(Input::Tuple(tuple), "", cx)),
        }
    }

    fn write_held(&mut self, number: usize, time: Time) -> Result<()> {
        self.held[number]
            .take()
            .map_or(Ok(()), |input| input.write(&self.held_text, time, &mut self.sink))
    }

    fn rebuild(&mut self, task: Task) -> Result<()> {
        self.sink = (self.make)(task)?;
        Ok(())
    }

    fn prepare(
        &mut self,
        txid: u64,
        watermark: Option<Time>,
    ) -> Result<Option<(String, Option<String>)>> {
        self.sink.advance(watermark);
        let Some(batch) = self.sink.prepare(txid)? else { return Ok(None) };
        let stored = (encode(&batch)?, self.sink.mark(&batch));
        self.prepared.push_back((txid, batch));
        Ok(Some(stored))
    }

    fn disagreement(&mut self, store: &Resuming) -> Result<Option<String>> {
        self.sink.disagreement(store)
    }

    fn publish(&mut self, batch: &Prepared, reads_back: bool) -> Result<Result<()>> {
        let kept =
            self.prepared.pop_front_if(|(txid, _)| *txid == batch.key.txid).filter(|_| !reads_back);
        Ok(self.sink.publish(kept.map_or_else(|| decode(&batch.json), |(_, batch)| Ok(batch))?))
    }
}
