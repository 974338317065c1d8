//! Patterns of znode paths: `*` stands for any part of one name, and `**` for any number of names.

/// Each pattern is a list of names, the last name first.
#[derive(Clone, Debug, Default)]
pub(crate) struct PathPatterns(Vec<Vec<Vec<u8>>>);

impl PathPatterns {
    pub(crate) fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let split = |pattern: &str| names(pattern.as_bytes()).map(<[u8]>::to_vec).collect();
        Self(patterns.into_iter().map(|pattern| split(pattern.as_ref())).collect())
    }

    pub(crate) fn matches(&self, path: &[u8]) -> bool {
        self.0.iter().any(|pattern| {
            let same_name = |pattern: &Vec<u8>, name: &[u8]| {
                wildcard(pattern, name.iter().copied(), |&c| c == b'*', |&c, other| c == other)
            };
            wildcard(pattern, names(path), |name| name == b"**", same_name)
        })
    }
}

/// From the last to the first: patterns begin with `**` to allow for a chroot, and differ at
/// their ends, so most are ruled out at once.
fn names(path: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    path.rsplit(|&byte| byte == b'/').filter(|name| !name.is_empty())
}

/// Goes back only to the latest star, so no input makes it worse than quadratic.
fn wildcard<P, T>(
    mut pattern: &[P],
    mut items: impl Iterator<Item = T> + Clone,
    is_star: impl Fn(&P) -> bool,
    same: impl Fn(&P, T) -> bool,
) -> bool {
    let mut latest_star = None;
    loop {
        let agreed = match pattern.split_first() {
            Some((first, rest)) if is_star(first) => {
                pattern = rest;
                latest_star = Some((rest, items.clone()));
                true
            }
            Some((first, rest)) => {
                pattern = rest;
                items.next().is_some_and(|item| same(first, item))
            }
            None if items.next().is_none() => return true,
            None => false,
        };
        if !agreed {
            let Some((after_star, unmatched)) = &mut latest_star else { return false };
            if unmatched.next().is_none() {
                return false;
            }
            (pattern, items) = (after_star, unmatched.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_stay_within_a_name_and_double_stars_span_names() {
        for (pattern, path, expected) in [
            ("/a/b", "/a/b", true),
            ("/a/b", "/a/bc", false),
            ("/a/b", "/x/a/b", false),
            ("/a", "/a/b", false),
            ("/a/*", "/a/b", true),
            ("/a/*", "/a", false),
            ("/a/*", "/a/b/c", false),
            ("/a/lock-*-x", "/a/lock-1-x-x", true),
            ("/a/**", "/a", true),
            ("/a/**", "/a/b/c", true),
            ("/**/controller", "/controller", true),
            ("/**/controller", "/kafka/prod/controller", true),
            ("/**/controller", "/controller/x", false),
            ("/**/ids/*/**/z", "/ids/ids/1/ids/z", true),
            ("/", "/", true),
            ("/", "/a", false),
        ] {
            let matched = PathPatterns::new([pattern]).matches(path.as_bytes());
            assert_eq!(matched, expected, "`{pattern}` on `{path}`");
        }
    }

    #[test]
    fn many_stars_do_not_explode() {
        let pattern = PathPatterns::new([format!("/b{}", "/**/a*a*a".repeat(20))]);
        assert!(!pattern.matches("/aaaaaaaa".repeat(400).as_bytes()));
    }
}
