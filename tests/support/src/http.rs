//! HTTP calls, made by a client that is not ours.

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

/// Calls one server over kept-alive connections. Clone it for another thread.
#[derive(Clone)]
pub struct Http {
    address: String,
    agent: ureq::Agent,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.text) {
            Ok(json) => json,
            Err(error) => panic!("the reply is not JSON ({error}): {self:#?}"),
        }
    }

    /// The body of a `200`.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json()
    }

    /// Asserts an error reply whose message has `cause`.
    #[track_caller]
    pub fn refused(&self, status: u16, cause: &str) {
        assert_eq!(self.status, status, "{}", self.text);
        let has_cause = self.json()["message"].as_str().is_some_and(|text| text.contains(cause));
        assert!(has_cause, "no `{cause}` in {}", self.text);
    }
}

impl Http {
    pub fn new(address: &str) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(super::TIMEOUT));
        Self { address: address.to_owned(), agent: config.build().into(), headers: Vec::new() }
    }

    /// A client that also sends this header.
    pub fn header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "").unwrap()
    }

    /// Posts a `json!` value, or text as it is.
    #[track_caller]
    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send("POST", path, &body.to_string()).unwrap()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "").unwrap()
    }

    /// Says whether the server took them.
    #[track_caller]
    pub fn put_bytes(&self, path: &str, bytes: &[u8]) -> bool {
        let reply = self.agent.put(format!("http://{}{path}", self.address)).send(bytes).unwrap();
        reply.status().is_success()
    }

    /// None if there is nothing at this path.
    #[track_caller]
    pub fn get_bytes(&self, path: &str) -> Option<Vec<u8>> {
        let mut reply = self.agent.get(format!("http://{}{path}", self.address)).call().unwrap();
        let bytes = reply.body_mut().with_config().limit(256 << 20).read_to_vec().unwrap();
        reply.status().is_success().then_some(bytes)
    }

    /// The host's verdict on a write of this class.
    #[track_caller]
    pub fn verdict(&self, class: &str) -> Value {
        self.post("/v1/write", json!({"class": class})).ok()
    }

    /// For a server that may be gone.
    pub fn send(&self, method: &str, path: &str, body: &str) -> Result<Reply, ureq::Error> {
        let mut request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let reply = match method {
            "GET" | "HEAD" | "DELETE" | "OPTIONS" => self.agent.run(request.body(())?),
            _ => self.agent.run(request.body(body)?),
        };
        let (head, mut body) = reply?.into_parts();
        let text = body.with_config().limit(256 << 20).read_to_string()?;
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, text })
    }
}
