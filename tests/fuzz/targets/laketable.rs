//! Fluss's `laketable` znodes.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| weir_fluss::laketable::fuzz(data));
