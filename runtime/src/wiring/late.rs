//! The stream `Late` of a window, into a node that takes a `BadRow`.

use super::{ends::OtherPair, witness::Of};

/// The edge carries the tuples themselves.
pub struct AsTuples;

impl OtherPair {
    pub fn lateness(&self) -> AsTuples {
        AsTuples
    }
}

impl AsTuples {
    pub fn carried<T: ?Sized>(&self, tuple: Of<T>) -> Of<T> {
        tuple
    }

    pub fn outlet<O>(&self, outlet: O) -> O {
        outlet
    }
}

#[cfg(feature = "files")]
mod reports {
    use serde::Serialize;
    use stormglass_core::internal::{
        protocol::{Mode, Round},
        task::{Context, Flush, Outlet},
    };

    use crate::{
        __private::{Of, Pair, of},
        BadRow,
        store::to_json,
    };

    /// The edge carries a report of each tuple.
    pub struct AsReports;

    impl<T: Serialize> Pair<T, BadRow> {
        pub fn lateness(&self) -> AsReports {
            AsReports
        }
    }

    impl AsReports {
        pub fn carried<T>(&self, _: Of<T>) -> Of<BadRow> {
            of()
        }

        pub fn outlet<O>(&self, outlet: O) -> Reporting<O> {
            Reporting(outlet)
        }
    }

    pub struct Reporting<O>(O);

    impl<O: Flush> Flush for Reporting<O> {
        fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
            self.0.flush(barrier, cx);
        }
    }

    impl<T: Serialize, O: Outlet<BadRow>> Outlet<T> for Reporting<O> {
        fn send<M: Mode>(&mut self, tuple: T, cx: &mut Context) {
            let (state, maker) = (cx.node().spec.name, cx.maker());
            let (place, line) = match &maker.file {
                Some(file) => (file.to_string(), cx.stamp.position),
                None => (maker.place(0).unwrap_or_else(|| "a state's output".into()), 0),
            };
            let reason = format_args!("late: its window in `{state}` has closed (see `lag`)");
            let text = to_json(&tuple).unwrap_or_else(|error| error.to_string());
            self.0.send::<M>(BadRow::new(&place, line, reason, &text), cx);
        }
    }
}
