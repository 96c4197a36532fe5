//! A program's entry point without Rust's start-up code, which polls the standard streams and
//! sets up a stack guard, and aborts if a seccomp filter refuses either.

use std::{
    ffi::{CStr, OsStr, OsString, c_char, c_int},
    os::unix::ffi::OsStrExt,
};

/// Makes a `fn(Vec<OsString>) -> u8` the entry point of a `#![no_main]` program.
#[macro_export]
macro_rules! entry_point {
    ($run:path) => {
        #[cfg_attr(not(test), unsafe(export_name = "main"))]
        #[cfg_attr(test, allow(dead_code))]
        extern "C" fn entry(
            count: std::ffi::c_int,
            words: $crate::entry::Words,
        ) -> std::ffi::c_int {
            $run(words.collect(count)).into()
        }
    };
}

/// `argv`. Only the C library can make one.
#[repr(transparent)]
pub struct Words(*const *const c_char);

impl Words {
    pub fn collect(self, count: c_int) -> Vec<OsString> {
        let word = |index| {
            // SAFETY: `argv` ends with a null pointer, and nothing past that is read.
            let pointer = unsafe { self.0.wrapping_add(index).read() };
            // SAFETY: each pointer before it is a C string that lives as long as the program.
            (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })
        };
        let words = (0..count as usize).map_while(word);
        words.map(|word| OsStr::from_bytes(word.to_bytes()).to_owned()).collect()
    }
}
