//! Shows a page in the user's browser.

use std::process::{Command, Stdio};

/// Does nothing where there is no browser, so the caller prints the address too.
pub fn open(url: &url::Url) {
    let mut command = Command::new(if cfg!(target_os = "macos") { "open" } else { "xdg-open" });
    command.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // The opener may last as long as the browser does.
    std::thread::spawn(move || command.status());
}
