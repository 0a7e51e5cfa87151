// With an argument, panics in code that training has made hot.
#[inline(never)]
fn pick(table: &[u64], index: usize) -> u64 {
    table[index] * 3
}

#[inline(never)]
fn total(table: &[u64], count: usize) -> u64 {
    (0..count).map(|index| pick(table, index)).sum()
}

fn main() {
    let table: Vec<u64> = (0..5000).collect();
    println!("{}", total(&table, 4999 + std::env::args().count()));
}
