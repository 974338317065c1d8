//! ZooKeeper's requests and replies, through the proxy's relay.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| weir_proxy::fuzz_frames(data));
