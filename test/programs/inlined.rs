// Generics and closures, for comparing names with addr2line.
use std::collections::BTreeMap;

#[inline(never)]
fn shelve<T: Ord + Clone>(items: &[T]) -> BTreeMap<T, Vec<usize>> {
    let mut rows: BTreeMap<T, Vec<usize>> = BTreeMap::new();
    for (index, item) in items.iter().enumerate() {
        rows.entry(item.clone()).or_default().push(index);
    }
    rows
}

fn main() {
    let words: Vec<String> = std::env::args().map(|word| word.to_uppercase()).collect();
    println!("{}", shelve(&words).len());
}
