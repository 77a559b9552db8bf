//! `completions`.

use clap::Command;
use clap_complete::Shell;

/// A completion script that offers flags with one dash.
pub fn script(shell: Shell, mut root: Command) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "settle", &mut script);
    let script = String::from_utf8_lossy(&script);
    if shell == Shell::Fish {
        return script.replace(" -l ", " -o ");
    }
    let flag = regex::Regex::new(r#"([\s'"*(|])--([a-z][a-z-]+)"#).expect("the pattern is valid");
    flag.replace_all(&script, "$1-$2").into_owned()
}
