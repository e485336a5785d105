//! Type names for people.

/// The name of `T` without module paths, for a message: `Window<String, u64>`.
pub fn type_name<T: ?Sized>() -> String {
    without_paths(std::any::type_name::<T>())
}

fn without_paths(name: &str) -> String {
    let pieces = name.split_inclusive(['<', '(', '[', ' ', '&']);
    pieces.map(|piece| piece.rsplit("::").next().unwrap_or(piece)).collect()
}

#[test]
fn paths_are_left_out() {
    assert_eq!(type_name::<Vec<(String, Option<&str>)>>(), "Vec<(String, Option<&str>)>");
}
