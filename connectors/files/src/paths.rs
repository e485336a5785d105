//! One path, or a list of them.

use std::path::{Path, PathBuf};

/// The files that a spout reads: one path, or an array, slice or `Vec` of paths.
// It is not any iterator, since a `&Path` is one, of its own components.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a path nor a list of paths",
    note = "pass a path, or an array, slice or `Vec` of them; collect an iterator first"
)]
pub trait Paths {
    /// The paths, in order.
    fn to_paths(&self) -> Vec<PathBuf>;
}

macro_rules! one {
    ($($type:ty),*) => {$(
        impl Paths for $type {
            fn to_paths(&self) -> Vec<PathBuf> {
                vec![self.into()]
            }
        }
    )*};
}

one!(str, String, Path, PathBuf);

impl<P: Paths + ?Sized> Paths for &P {
    fn to_paths(&self) -> Vec<PathBuf> {
        (**self).to_paths()
    }
}

impl<P: AsRef<Path>> Paths for [P] {
    fn to_paths(&self) -> Vec<PathBuf> {
        self.iter().map(|path| path.as_ref().into()).collect()
    }
}

impl<P: AsRef<Path>, const N: usize> Paths for [P; N] {
    fn to_paths(&self) -> Vec<PathBuf> {
        self[..].to_paths()
    }
}

impl<P: AsRef<Path>> Paths for Vec<P> {
    fn to_paths(&self) -> Vec<PathBuf> {
        self[..].to_paths()
    }
}

#[test]
fn one_path_is_not_taken_apart() {
    let path = PathBuf::from("/data/sales.csv");
    assert_eq!(Paths::to_paths(&&path), [path.as_path()]);
    assert_eq!(["a", "b/c"].to_paths(), [Path::new("a"), Path::new("b/c")]);
}
