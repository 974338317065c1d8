//! Holds writers to the byte rate of a throttle verdict.

#[cfg(test)]
mod tests;
mod turn;
mod writer;

pub use writer::Paced;
