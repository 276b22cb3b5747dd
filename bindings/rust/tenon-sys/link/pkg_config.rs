//! Asks pkg-config for an installed Tenon.

use std::env;
use std::process::Command;

use crate::{run, Libraries, Result};

/// Splits pkg-config's output, in which a backslash keeps a space inside a word.
fn words(flags: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut characters = flags.chars();
    while let Some(character) = characters.next() {
        let word = words.last_mut().expect("there is always a word");
        match character {
            '\\' => word.extend(characters.next()),
            ' ' | '\r' | '\n' => words.push(String::new()),
            _ => word.push(character),
        }
    }
    words
}

pub fn libraries(packages: &[String]) -> Result<Libraries> {
    for variable in ["", "_PATH", "_LIBDIR", "_SYSROOT_DIR"] {
        println!("cargo:rerun-if-env-changed=PKG_CONFIG{variable}");
    }
    let program = env::var("PKG_CONFIG").unwrap_or_else(|_| "pkg-config".into());
    let advice = if cfg!(feature = "static") {
        "Set TENON_DIR to an unpacked archive of Tenon, or build one with the feature vendored."
    } else {
        "Set TENON_DIR to an unpacked archive of Tenon, or install Tenon and add the folder of \
        tenon.pc to PKG_CONFIG_PATH."
    };
    let flags = run(Command::new(program).arg("--libs").args(packages))
        .map_err(|reason| reason + advice)?;
    let mut libraries = Libraries::default();
    for word in words(&flags) {
        if let Some(folder) = word.strip_prefix("-L") {
            libraries.folders.push(folder.into());
        } else if let Some(name) = word.strip_prefix("-l") {
            libraries.add(name);
        }
    }
    Ok(libraries)
}
