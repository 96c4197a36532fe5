#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sandaudit_properties::files(input));
