//! Flink's `_metadata` files.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| weir_flink::format::fuzz(data));
