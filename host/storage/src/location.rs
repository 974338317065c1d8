//! Where a file or a folder is, and how that is written.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use weir_base::settings::kind::{self, Kind};
use weir_base::text::{self, quoted};

/// A local path, or a key in a bucket.
///
/// A URL is read as Flink and Hadoop read theirs: `file:/x` is `file:///x`, and `%` is no escape.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// Such as `s3://bucket`, under one scheme for each kind of store.
    store: Option<Arc<str>>,
    /// In a store it starts with a slash.
    path: PathBuf,
}

impl Location {
    /// Reads a command's argument, which may be a path that is not UTF-8.
    pub fn from_argument(argument: OsString) -> Result<Self, String> {
        // As from a variable that is not set. It would mean the current folder to some calls only.
        if argument.is_empty() {
            return Err("it is empty: give a path or a URL".into());
        }
        argument.into_string().map_or_else(|path| Ok(Path::new(&path).into()), |text| text.parse())
    }

    /// The URL of its bucket, unless it is local.
    pub fn store(&self) -> Option<&str> {
        self.store.as_deref()
    }

    /// Its path, unless it is in a store.
    pub fn local(&self) -> Option<&Path> {
        self.store.is_none().then_some(&self.path)
    }

    /// Its path on its disk or in its bucket.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Another path in the same storage.
    #[must_use]
    pub fn with_path(&self, path: impl Into<PathBuf>) -> Self {
        Self { store: self.store.clone(), path: path.into() }
    }

    /// What lies below this folder.
    #[must_use]
    pub fn join(&self, relative: impl AsRef<Path>) -> Self {
        self.with_path(self.path.join(relative))
    }

    /// The folder that holds it. That of a root is the root.
    #[must_use]
    pub fn parent(&self) -> Self {
        match self.path.parent() {
            Some(_) => self.with_path(weir_base::state::parent_of(&self.path)),
            None => self.clone(),
        }
    }

    /// The last part of its path, or nothing.
    pub fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// Whether it is `folder`, or below it.
    pub fn starts_with(&self, folder: &Self) -> bool {
        self.store == folder.store && self.path.starts_with(&folder.path)
    }

    /// The exact text, where [`Display`](fmt::Display) gives what is safe to print.
    pub fn to_text(&self) -> String {
        format!("{}{}", self.store().unwrap_or_default(), self.path.display())
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((scheme, rest)) = text.split_once(":/").filter(|(it, _)| is_scheme(it)) else {
            return Ok(Path::new(text).into());
        };
        let (authority, path) = match rest.strip_prefix('/') {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", rest),
        };
        let path = Path::new("/").join(path).components().collect();
        // Before any message quotes the text. A secret key can have a slash in it.
        if authority.contains(':') && rest.contains('@') {
            return Err("a URL holds a password: give credentials in the environment".into());
        }
        let typed = quoted(text);
        let scheme = match &*scheme.to_ascii_lowercase() {
            "file" if matches!(authority, "" | "localhost") => {
                return Ok(Self { store: None, path });
            }
            "file" => return Err(format!("{typed} names a host: write `file:///PATH`")),
            "s3" | "s3a" | "s3p" => "s3",
            "gs" => "gs",
            "abfs" | "abfss" | "wasb" | "wasbs" => "abfss",
            "az" | "azure" => "az",
            _ => {
                return Err(format!(
                    "{typed} is not a URL of S3, Google Cloud Storage, Azure or a file: mount that \
                     storage, and give the local path"
                ));
            }
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.@$".contains(c);
        if authority.is_empty() || !authority.chars().all(is_plain) {
            return Err(format!("{typed} names no valid bucket: write `{scheme}://BUCKET/PATH`"));
        }
        if !cfg!(feature = "object-store") {
            return Err(format!(
                "{typed} is in an object store: build with the feature `object-store`, or mount \
                 that storage"
            ));
        }
        Ok(Self { store: Some(format!("{scheme}://{authority}").into()), path })
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        Self { store: None, path: path.to_owned() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::printable(&self.to_text(), 512))
    }
}

impl Serialize for Location {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_text())
    }
}

impl Kind for Location {
    type Value = Self;

    fn describe() -> String {
        "path or URL".to_owned()
    }

    fn read(text: &str) -> Result<Self, String> {
        let location: Self = text.parse()?;
        if let Some(path) = location.local() {
            kind::Path::read(&path.to_string_lossy())?;
        }
        Ok(location)
    }

    fn write(value: &Self) -> String {
        value.to_text()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        Location::read(text).map(|location| location.to_text())
    }

    #[test]
    fn each_spelling_of_a_local_path_is_that_path() {
        for text in ["/a b/%20", "file:/a b/%20", "file:///a b//%20/", "FILE://localhost/a b/%20"] {
            assert_eq!(read(text).unwrap(), "/a b/%20");
        }
        assert_eq!(read("./s3:/x").unwrap(), "./s3:/x");
    }

    #[test]
    #[cfg(feature = "object-store")]
    fn the_schemes_of_one_store_are_one() {
        for (text, usual) in [
            ("s3a://b/x/", "s3://b/x"),
            ("S3P://b//x", "s3://b/x"),
            ("gs://b", "gs://b/"),
            ("wasbs://c@a.blob.core.windows.net/x", "abfss://c@a.blob.core.windows.net/x"),
            ("azure://c/x", "az://c/x"),
        ] {
            assert_eq!(read(text).unwrap(), usual);
        }
        let root: Location = "s3://b".parse().unwrap();
        assert_eq!([root.join("x").parent(), root.parent()], [root.clone(), root]);
    }

    #[test]
    fn a_url_that_cannot_be_used_says_why_and_shows_no_password() {
        for (text, cause) in [
            ("hdfs://name:8020/x", "mount that storage"),
            ("hdfs:/x", "mount that storage"),
            ("file://host/x", "names a host"),
            ("s3:/x", "no valid bucket"),
            ("s3://host:9000/x", "no valid bucket"),
            ("s3://key:secret@b/x", "holds a password"),
            ("s3://key:secret/more@b/x", "holds a password"),
            ("~/x", "only a shell expands"),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.contains(cause) && !error.contains("secret"), "{error}");
        }
    }
}
