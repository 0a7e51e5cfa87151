// Formatting, sorting, maps and trait objects, with no unwinding. Prints the totals that part.h does.
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static PLACES: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];

// Needs frame pointers.
#[inline(never)]
fn here() {
    let caller: usize;
    unsafe { std::arch::asm!("mov {}, [rbp + 8]", out(reg) caller) };
    PLACES[(caller > PLACES.as_ptr() as usize) as usize].fetch_add(1, Relaxed);
}

#[inline(never)]
fn value(kind: usize, n: usize) -> Box<dyn Display> {
    here();
    match kind {
        0 => Box::new(n % 97),
        1 => Box::new(char::from(b'a' + (n % 26) as u8)),
        2 => Box::new(n % 3 == 0),
        3 => Box::new((n % 50) as f64 / 7.0),
        4 => Box::new(format!("{:#x?}", [n % 5, n % 7]).to_uppercase()),
        _ => Box::new(std::net::Ipv6Addr::from(n as u128 % 40)),
    }
}

fn main() {
    let kinds = if std::env::args().nth(1).as_deref() == Some("test") { 6 } else { 3 };
    let mut counts = BTreeMap::new();
    for n in 0..3000 {
        *counts.entry(value(n % kinds, n * n).to_string()).or_insert(0) += 1;
    }
    let mut words: Vec<_> = counts.into_iter().collect();
    words.sort_by_key(|(word, count)| (*count, word.len()));
    println!("{:?}", words);
    eprintln!("places {} {}", PLACES[1].load(Relaxed), PLACES[0].load(Relaxed));
}
