//! Functions of files and paths. Paths are cleaned as text, as Go does it, without following links.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use walkdir::WalkDir;

use super::encoding::to_base64;
use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::config::cleaned;
use crate::eval::MAX_TEXT_BYTES;
use crate::value::{Type, Value};

/// Above any deployment package that people hash.
const MAX_FILE_BYTES: u64 = 2 << 30;

pub static FUNCTIONS: &[Function] = &[
    function("abspath", &[TEXT], TO_TEXT, |args| {
        let path = std::path::absolute(Path::new(".").join(&args.scope.environment().dir).join(args.text(0)));
        Ok(slashed(&cleaned(&path.map_err(|error| failed(args, error))?)))
    }),
    function("basename", &[TEXT], TO_TEXT, |args| {
        let name = args.text(0).split(std::path::is_separator).rfind(|name| !name.is_empty());
        Ok(name.unwrap_or(if args.text(0).is_empty() { "." } else { "/" }).into())
    }),
    function("dirname", &[TEXT], TO_TEXT, |args| {
        Ok(slashed(&cleaned(args.text(0).trim_end_matches(|c| !std::path::is_separator(c)).as_ref())))
    }),
    function("file", &[TEXT], TO_TEXT, |args| read_text(args).map(Value::from)),
    function("filebase64", &[TEXT], TO_TEXT, |args| read_up_to(args, MAX_TEXT_BYTES as u64).map(to_base64)),
    function("fileexists", &[TEXT], TO_BOOL, |args| match fs::metadata(located(args)?) {
        Ok(metadata) if metadata.is_file() => Ok(true.into()),
        Ok(_) => Err(Failure::at(0, "this exists, but is not a regular file").quoting(args.text(0))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false.into()),
        Err(error) => Err(failed(args, error)),
    }),
    function("fileset", &[TEXT, TEXT], Returns::Always(Kind::Set(&Kind::Text)), fileset),
    function("pathexpand", &[TEXT], TO_TEXT, |args| Ok(slashed(&expanded(args.text(0))?))),
];

fn slashed(path: &Path) -> Value {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/").into()
}

fn expanded(path: &str) -> Result<PathBuf> {
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.into()) };
    if rest.starts_with(|c| !std::path::is_separator(c)) {
        return Err(Failure::at(0, "another user's home directory cannot be expanded"));
    }
    let home = std::env::home_dir().ok_or_else(|| Failure::at(0, "the home directory is not known"))?;
    Ok(cleaned(&home.join(rest.trim_start_matches(std::path::is_separator))))
}

fn located(args: &Arguments) -> Result<PathBuf> {
    Ok(cleaned(&args.scope.environment().dir.join(expanded(args.text(0))?)))
}

fn failed(args: &Arguments, error: io::Error) -> Failure {
    let message = match error.kind() {
        io::ErrorKind::NotFound => {
            "no file exists at this path (files that the run itself makes cannot be read)".into()
        }
        _ => format!("cannot read the file ({error})"),
    };
    Failure::at(0, message).quoting(args.text(0))
}

/// The content of the file that the first argument names.
pub fn read(args: &Arguments) -> Result<Vec<u8>> {
    read_up_to(args, MAX_FILE_BYTES)
}

fn read_up_to(args: &Arguments, most: u64) -> Result<Vec<u8>> {
    let file = File::open(located(args)?).map_err(|error| failed(args, error))?;
    let metadata = file.metadata().map_err(|error| failed(args, error))?;
    // A device or a pipe tells no size and may never end, so less of it is read before giving up.
    let most = if metadata.is_file() { most } else { most.min(MAX_TEXT_BYTES as u64) };
    let mut bytes = Vec::new();
    if metadata.len() <= most {
        file.take(most + 1).read_to_end(&mut bytes).map_err(|error| failed(args, error))?;
    }
    if metadata.len().max(bytes.len() as u64) > most {
        return Err(Failure::past_limit(format!("the file is larger than {} MiB", most >> 20)).quoting(args.text(0)));
    }
    Ok(bytes)
}

pub fn read_text(args: &Arguments) -> Result<String> {
    let not_text =
        |_| Failure::at(0, "the file is not UTF-8 text; filebase64 can read any bytes").quoting(args.text(0));
    String::from_utf8(read_up_to(args, MAX_TEXT_BYTES as u64)?).map_err(not_text)
}

fn fileset(args: &Arguments) -> Result<Value> {
    let base = args.scope.environment().dir.join(args.text(0));
    let pattern = cleaned(args.text(1).trim_start_matches('/').as_ref()).to_string_lossy().into_owned();
    // Only the part from the first wildcard on needs a search.
    let literal = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    let (start, glob) = pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
    let matcher = GlobBuilder::new(glob).literal_separator(true).backslash_escape(true).empty_alternates(true).build();
    let matcher = matcher.map_err(|error| Failure::at(1, "invalid pattern").detail(error))?.compile_matcher();
    let root = cleaned(&base.join(start));
    let depth = if glob.contains("**") { usize::MAX } else { glob.split('/').count() };
    // Like OpenTofu, this passes over directories that are missing or unreadable.
    let entries = WalkDir::new(&root).follow_links(true).min_depth(1).max_depth(depth).into_iter().flatten();
    let found = entries.filter(|entry| entry.file_type().is_file()).filter_map(|entry| {
        let path = entry.path().strip_prefix(&root).ok()?;
        matcher.is_match(path).then(|| slashed(&Path::new(start).join(path)))
    });
    Ok(Value::set(Type::String, found))
}
