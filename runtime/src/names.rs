//! Type names for people.

/// The name of `T` without module paths: `Window<String, u64>`.
pub(crate) fn of<T: ?Sized>() -> String {
    let pieces = std::any::type_name::<T>().split_inclusive(['<', '(', '[', ' ', '&']);
    pieces.map(|piece| piece.rsplit("::").next().unwrap_or(piece)).collect()
}

/// Implements `Debug` as the name alone, for a type whose fields would say nothing.
macro_rules! opaque_debug {
    ($($name:ident $(<$($param:ident),*>)?),*) => {$(
        impl $(<$($param),*>)? std::fmt::Debug for $name $(<$($param),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

pub(crate) use opaque_debug;

#[cfg(test)]
mod tests {
    #[test]
    fn paths_are_left_out() {
        assert_eq!(super::of::<Vec<(String, Option<&str>)>>(), "Vec<(String, Option<&str>)>");
    }
}
