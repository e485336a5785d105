//! The queries about the bid that wins each auction.

use std::{marker::PhantomData, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stormglass::prelude::*;
use stormglass_bench::auctions::*;

use crate::Args;

#[derive(Serialize, Deserialize)]
struct Sale<T> {
    auction: Auction<T>,
    bid: Bid<T>,
}

impl<T: 'static> Measure for Sale<T> {
    type Number = u64;

    fn measure(&self) -> u64 {
        self.bid.price
    }
}

/// Once an auction has expired, emits it with the first of its highest bids.
struct Winner<T>(PhantomData<T>);

impl<T> Default for Winner<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Serialize + DeserializeOwned + 'static> Keyed for Winner<T> {
    type In = Side<Auction<T>, Bid<T>>;
    type Value = (Auction<T>, Option<Bid<T>>);
    type Out = Sale<T>;

    fn update(
        &mut self,
        input: Self::In,
        open: &mut Slot<Self::Value>,
        _: &mut impl Emit<Sale<T>>,
    ) -> Result<()> {
        match (input, open.get_mut()) {
            (Side::Left(auction), _) => {
                open.set_timer(auction.expires + Duration::from_millis(1));
                open.set((auction, None));
            }
            (Side::Right(bid), Some((_, best)))
                if best.as_ref().is_none_or(|it| it.price < bid.price) =>
            {
                *best = Some(bid)
            }
            (Side::Right(_), _) => {}
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        open: &mut Slot<Self::Value>,
        out: &mut impl Emit<Sale<T>>,
    ) -> Result<()> {
        if let Some((auction, Some(bid))) = open.remove() {
            out.emit(Sale { auction, bid });
        }
        Ok(())
    }
}

topology! {
    /// The mean price of a sale in each category.
    #[semantics(exactly_once)]
    pub topology Q4(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout auctions: JsonLines<BareAuction> = args.stream("auction")?;
        #[event_time(date_time, lag = "4s")]
        spout bids: JsonLines<BareBid> = args.stream("bid")?;
        state winner: Opaque<u64, Winner<Unread>>;
        state prices: Opaque<u64, Mean<Sale<Unread>>>;
        bolt select((category, prices): (u64, Average)) -> (u64, f64) {
            emit!((category, prices.mean()));
        }
        sink output: JsonLinesSink<(u64, f64)> = args.output()?;

        auctions.Good -> winner.Left by fields(id);
        bids.Good -> winner.Right by fields(auction);
        winner -> prices by fields(auction.category);
        prices.Changed -> select -> output;
        auctions.Bad -> _;
        bids.Bad -> _;
    }
}

topology! {
    /// With each sale, the mean price of its seller's last ten.
    #[semantics(exactly_once)]
    pub topology Q6(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout auctions: JsonLines<BareAuction> = args.stream("auction")?;
        #[event_time(date_time, lag = "4s")]
        spout bids: JsonLines<BareBid> = args.stream("bid")?;
        state winner: Opaque<u64, Winner<Unread>>;
        #[window(tuples = 10, every = 1)]
        state prices: Opaque<u64, Mean<Sale<Unread>>>;
        bolt select(window: Window<u64, Average>) -> (u64, f64) {
            emit!((window.key, window.value.mean()));
        }
        sink output: JsonLinesSink<(u64, f64)> = args.output()?;

        auctions.Good -> winner.Left by fields(id);
        bids.Good -> winner.Right by fields(auction);
        winner -> prices by fields(auction.seller) -> select -> output;
        auctions.Bad -> _;
        bids.Bad -> _;
    }
}

topology! {
    /// Each auction, with its winning bid.
    #[semantics(exactly_once)]
    pub topology Q9(args: Args) {
        #[event_time(date_time, lag = "4s")]
        spout auctions: JsonLines<Auction> = args.stream("auction")?;
        #[event_time(date_time, lag = "4s")]
        spout bids: JsonLines<Bid> = args.stream("bid")?;
        state winner: Opaque<u64, Winner<Text>>;
        sink output: JsonLinesSink<Sale<Text>> = args.output()?;

        auctions.Good -> winner.Left by fields(id);
        bids.Good -> winner.Right by fields(auction);
        winner -> output;
        auctions.Bad -> _;
        bids.Bad -> _;
    }
}
