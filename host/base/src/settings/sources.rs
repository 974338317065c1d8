//! What a host or a command is started with: a file, and values that win over it.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Layer, Layers, MAX_FILE_BYTES, Pairs, Schema, Settings, SettingsError, SettingsFile};

/// Where settings come from at the start. The file is read only once, so it may be a pipe.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The settings file.
    pub file: Option<PathBuf>,
    /// Keys and values that win over the file. The last of a key wins.
    pub sets: Vec<(String, String)>,
    /// Keys and values that the file wins over.
    pub defaults: Pairs,
    content: Option<FileContent>,
}

/// A settings file as it was read.
#[derive(Clone)]
pub struct FileContent {
    /// The path that it was read from.
    pub path: PathBuf,
    /// The whole content.
    pub bytes: Vec<u8>,
    /// The lines that Weir reads.
    pub parsed: Arc<SettingsFile>,
}

impl Sources {
    /// Sources with no extra defaults.
    pub fn new(file: Option<PathBuf>, sets: Vec<(String, String)>) -> Self {
        Self { file, sets, ..Self::default() }
    }

    /// The settings, checked as a whole.
    pub fn read(&mut self, schema: &'static Schema) -> Result<Settings, SettingsError> {
        self.layers(schema)?.resolve()
    }

    /// What was typed, with no value checked yet.
    pub fn layers(&mut self, schema: &'static Schema) -> Result<Layers, SettingsError> {
        if self.content.as_ref().map(|content| &content.path) != self.file.as_ref() {
            self.content =
                self.file.clone().map(|path| FileContent::read(schema, path)).transpose()?;
        }
        let file = self.content.as_ref().map(|content| Arc::clone(&content.parsed));
        let mut layers = Layers::new(schema, file.unwrap_or_default());
        layers.replace(Layer::Default, self.defaults.clone());
        let sets = self.sets.iter().map(|(key, value)| (key.trim().to_owned(), value.clone()));
        layers.replace(Layer::CommandLine, sets.collect());
        Ok(layers)
    }

    /// The file, if it has been read.
    pub fn into_content(self) -> Option<FileContent> {
        self.content
    }
}

impl FileContent {
    /// Reads and parses the file.
    pub fn read(schema: &'static Schema, path: PathBuf) -> Result<Self, SettingsError> {
        let mut bytes = Vec::new();
        File::open(&path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| Self::unreadable(&path, &error))?;
        let parsed = Arc::new(SettingsFile::parse(schema, &path.to_string_lossy(), &bytes)?);
        Ok(Self { path, bytes, parsed })
    }

    /// The error for a file that cannot be read.
    pub fn unreadable(path: &Path, error: &io::Error) -> SettingsError {
        SettingsError::new(format!("cannot read the settings file `{}`: {error}", path.display()))
    }
}

/// The bytes are left out, because they may hold secrets.
impl std::fmt::Debug for FileContent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}
