//! Settings files.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| weir_base::settings::fuzz(&weir::settings::SCHEMA, data));
