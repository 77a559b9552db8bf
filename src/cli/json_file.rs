//! The file that `-json-into` names. A failure to write it ends no command, and is reported when that has ended.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use crate::diagnostic::Result;
use crate::workdir::files;

pub struct JsonFile {
    path: PathBuf,
    file: Mutex<File>,
    failure: OnceLock<io::Error>,
}

impl JsonFile {
    pub fn create(path: &Path) -> Result<Self> {
        files::refuse_state(path)?;
        files::write_private(path, &[])?;
        Ok(Self { path: path.into(), file: files::append_private(path)?.into(), failure: OnceLock::new() })
    }

    pub fn write(&self, text: &str) {
        if let Ok(mut file) = self.file.lock()
            && let Err(error) = file.write_all(text.as_bytes())
        {
            self.failure.get_or_init(|| error);
        }
    }

    pub fn finish(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(files::failure("write", &self.path, error)))
    }
}
