//! Checks a manifest's SSH signature against an `allowed_signers` file, as `ssh-keygen -Y verify`
//! would.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use ssh_key::authorized_keys::ConfigOptsIter;
use ssh_key::public::KeyData;
use ssh_key::{HashAlg, PublicKey, SshSig};
use weir_base::state::read_whole;
use weir_base::text::{self, printable};

use crate::manifest::Envelope;

/// What a signature is for, so that one which was made for Git or a file is worth nothing here.
pub const NAMESPACE: &str = "weir";

/// The keys that may sign, each with its owner.
#[derive(Debug, Default)]
pub struct AllowedSigners {
    lines: Vec<Signer>,
    /// The first line that cannot be read. Like OpenSSH, the rest still count.
    first_unreadable: Option<usize>,
}

#[derive(Debug)]
struct Signer {
    principals: String,
    options: String,
    key: KeyData,
}

/// Why a manifest does not count as signed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum SignatureError {
    #[error("cannot read the allowed signers in `{}`: {source}", text::path(path))]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("it is not signed: publish with `--key`")]
    Unsigned,
    #[error("its signature does not match its content, so it was changed after it was signed")]
    Invalid,
    #[error("it is signed by {fingerprint}, {why}")]
    NotAllowed { fingerprint: String, why: String },
}

impl AllowedSigners {
    /// Reads the file.
    pub fn read(path: &Path) -> Result<Self, SignatureError> {
        let bytes = read_whole(path, 1 << 20)
            .map_err(|source| SignatureError::Unreadable { path: path.to_owned(), source })?;
        Ok(Self::parse(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}')))
    }

    /// What is wrong with the file, for a check of the settings.
    pub fn problem(path: &Path) -> Option<String> {
        match Self::read(path) {
            Err(error) => Some(error.to_string()),
            Ok(Self { first_unreadable: Some(number), .. }) => Some(format!(
                "line {number} of the file is ignored: write a name and then a public key, such as \
                 `ops@example.org ssh-ed25519 AAAA…`"
            )),
            Ok(it) => it.lines.is_empty().then(|| "the file lists no key".to_owned()),
        }
    }

    fn parse(text: &str) -> Self {
        let mut signers = Self::default();
        for (line, number) in text.lines().map(str::trim).zip(1..) {
            match Signer::parse(line) {
                _ if line.is_empty() || line.starts_with('#') => {}
                Some(signer) => signers.lines.push(signer),
                None => _ = signers.first_unreadable.get_or_insert(number),
            }
        }
        signers
    }

    /// Allows only the key that has signed this manifest.
    pub(crate) fn signer_of(envelope: &Envelope) -> Self {
        let signer = |key| Signer { principals: String::new(), options: String::new(), key };
        Self { lines: Vec::from_iter(signing_key(envelope).map(signer)), first_unreadable: None }
    }

    /// Who has signed it, such as `alice@example.org (SHA256:…)`.
    pub(crate) fn verify(
        &self,
        envelope: &Envelope,
        now: Timestamp,
    ) -> Result<String, SignatureError> {
        let key = signing_key(envelope)?;
        let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
        let mut why = "which is not among the allowed signers".to_owned();
        if let Some(number) = self.first_unreadable {
            why += &format!(", whose line {number} cannot be read");
        }
        for signer in self.lines.iter().filter(|signer| signer.key == key) {
            match signer.refusing_option(now) {
                None => return Ok(format!("{} ({fingerprint})", signer.principals)),
                Some(option) => why = format!("whose line has {}", text::quoted(option)),
            }
        }
        Err(SignatureError::NotAllowed { fingerprint, why })
    }
}

/// The key in the signature, if that has signed exactly this manifest.
fn signing_key(envelope: &Envelope) -> Result<KeyData, SignatureError> {
    let armored = envelope.signature.as_ref().ok_or(SignatureError::Unsigned)?;
    let signature = SshSig::from_pem(armored).map_err(|_| SignatureError::Invalid)?;
    let key = signature.public_key().clone();
    let verified = PublicKey::from(key.clone()).verify(NAMESPACE, envelope.payload(), &signature);
    verified.map(|()| key).map_err(|_| SignatureError::Invalid)
}

impl Signer {
    /// A line is principals, any options, a key and any comment.
    fn parse(line: &str) -> Option<Self> {
        let (principals, rest) = match line.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => line.split_once(char::is_whitespace)?,
        };
        let words: Vec<_> = rest.split_whitespace().collect();
        let key_at = |at: usize| PublicKey::from_openssh(&words.get(at..at + 2)?.join(" ")).ok();
        let (options, key) = match key_at(0) {
            Some(key) => ("", key),
            None => (*words.first()?, key_at(1)?),
        };
        ConfigOptsIter::new(options).ok()?;
        let principals = printable(principals, 128);
        Some(Self { principals, options: options.to_owned(), key: key.into() })
    }

    /// The option that keeps this line from counting. One that Weir does not know does so too, and
    /// that includes `cert-authority`.
    fn refusing_option(&self, now: Timestamp) -> Option<&str> {
        ConfigOptsIter::new(&self.options).ok()?.find(|option| {
            let (name, value) = option.split_once('=').unwrap_or_default();
            let value = value.trim_matches('"');
            let allows = match &*name.to_ascii_lowercase() {
                "namespaces" => has_namespace(value),
                "valid-after" => parse_time(value).is_some_and(|after| now >= after),
                "valid-before" => parse_time(value).is_some_and(|before| now <= before),
                _ => false,
            };
            !allows
        })
    }
}

/// Of OpenSSH's patterns it knows a `*` at the end. Any `!` refuses, since it could exclude Weir.
fn has_namespace(patterns: &str) -> bool {
    let matches = |pattern: &str| {
        pattern == NAMESPACE
            || pattern.strip_suffix('*').is_some_and(|it| NAMESPACE.starts_with(it))
    };
    !patterns.contains('!') && patterns.split(',').any(matches)
}

/// `YYYYMMDD[HHMM[SS]][Z]`. It is UTC even without the `Z`, so that all hosts agree.
fn parse_time(text: &str) -> Option<Timestamp> {
    let digits = Some(text.trim_end_matches('Z')).filter(|it| matches!(it.len(), 8 | 12 | 14))?;
    let time = DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).ok()?;
    Offset::UTC.to_timestamp(time).ok()
}
