use std::fs;

use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use crate::manifest::{Envelope, Manifest};
use crate::signature::AllowedSigners;

/// `KEY` in the file stands for the signer's public key.
fn verify(file: &str, namespace: &str) -> Result<String, String> {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&[7; 32]));
    let mut envelope = Envelope::unsigned(&Manifest::default()).unwrap();
    let signature = key.sign(namespace, HashAlg::Sha512, envelope.payload()).unwrap();
    envelope.signature = Some(signature.to_pem(LineEnding::LF).unwrap());
    let path = tempfile::NamedTempFile::new().unwrap();
    fs::write(&path, file.replace("KEY", &key.public_key().to_openssh().unwrap())).unwrap();
    let now = "2030-06-15T12:00:00Z".parse().unwrap();
    let signer = AllowedSigners::read(path.path()).unwrap().verify(&envelope, now);
    signer.map(|it| it.split(" (").next().unwrap().to_owned()).map_err(|error| error.to_string())
}

#[test]
fn a_line_counts_however_it_was_saved() {
    for file in [
        "ops KEY",
        "\u{feff}# keys\r\n\r\nops\tKEY a comment\r\n",
        "not a key\n\"ops\" KEY",
        r#"ops namespaces="git,we*",valid-after="20300615",VALID-BEFORE="203006151201Z" KEY"#,
        "old valid-before=20300101 KEY\nops KEY",
    ] {
        assert_eq!(verify(file, "weir").as_deref(), Ok("ops"), "{file}");
    }
}

#[test]
fn a_line_that_does_not_allow_this_use_is_named() {
    for (file, why) in [
        ("# ops KEY", "not among the allowed signers"),
        ("KEY", "line 1 cannot be read"),
        (r#"ops namespaces="git" KEY"#, "namespaces"),
        (r#"ops namespaces="*,!weir" KEY"#, "namespaces"),
        ("ops valid-before=20300615 KEY", "valid-before"),
        ("ops valid-after=20300616 KEY", "valid-after"),
        ("ops cert-authority KEY", "cert-authority"),
    ] {
        assert!(verify(file, "weir").unwrap_err().contains(why), "{file}");
    }
    assert!(verify("ops KEY", "git").unwrap_err().contains("does not match"));
}
