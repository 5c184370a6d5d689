//! Basic authentication against bcrypt hashes.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, Mutex};

use axum::http::HeaderValue;
use base64::Engine;
use fabricwatch_yaml::shown_name;
use ring::digest::{SHA256, digest};

/// Each step doubles the work; 16 takes seconds.
const COSTS: RangeInclusive<u32> = 4..=16;
const REMEMBERED_RIGHT: usize = 64;
const REMEMBERED_WRONG: usize = 1024;

/// Held for the length of a bcrypt check, and granted in order of asking.
pub type HashLock = Arc<tokio::sync::Mutex<()>>;

#[derive(Clone)]
struct Hash {
    text: String,
    cost: u32,
}

pub struct Users(BTreeMap<String, Hash>);

impl Users {
    /// None if there is no user.
    pub fn new(section: &BTreeMap<String, String>) -> Result<Option<Self>, String> {
        let mut users = BTreeMap::new();
        for (name, text) in section {
            // A password or hash on a line of its own is parsed as a user's name, so that name may be a secret.
            let shown = if text.is_empty() { "a user".into() } else { shown_name(name) };
            let refuse = |reason: &str| format!("basic_auth_users: {shown}: {reason}");
            if name.contains(':') {
                return Err(refuse("basic authentication cannot carry a name with a colon"));
            }
            let text = text.trim().to_owned();
            let cost =
                cost(&text).ok_or_else(|| refuse("not a bcrypt hash; make one with `htpasswd -nBC 10`"))?;
            if !COSTS.contains(&cost) {
                return Err(refuse(&format!("bcrypt cost {cost} is outside {COSTS:?}")));
            }
            users.insert(name.clone(), Hash { text, cost });
        }
        Ok((!users.is_empty()).then_some(Self(users)))
    }
}

fn cost(hash: &str) -> Option<u32> {
    let (_, encoded) = hash.rsplit_once('$').filter(|_| hash.is_ascii())?;
    let (salt, sum) = encoded.split_at_checked(22)?;
    bcrypt::BASE_64.decode(salt).and(bcrypt::BASE_64.decode(sum)).ok()?;
    Some(hash.parse::<bcrypt::HashParts>().ok()?.get_cost())
}

/// The digests of credentials that were checked, newest first. Wrong ones cannot push out right ones.
#[derive(Default)]
struct Outcomes {
    right: VecDeque<Vec<u8>>,
    wrong: VecDeque<Vec<u8>>,
}

impl Outcomes {
    fn get(&self, key: &Vec<u8>) -> Option<bool> {
        self.right.contains(key).then_some(true).or_else(|| self.wrong.contains(key).then_some(false))
    }

    fn add(&mut self, key: Vec<u8>, right: bool) {
        let (keys, limit) =
            if right { (&mut self.right, REMEMBERED_RIGHT) } else { (&mut self.wrong, REMEMBERED_WRONG) };
        keys.truncate(limit - 1);
        keys.push_front(key);
    }
}

/// Runs one bcrypt check at a time, and remembers the outcomes. So a scrape queues only once, and not behind clients
/// that repeat a wrong password.
#[derive(Default)]
pub struct Checker {
    lock: HashLock,
    outcomes: Arc<Mutex<Outcomes>>,
}

impl Checker {
    /// `peer_lock` is shared by all connections from one address, so that somebody who guesses passwords mostly delays
    /// themselves.
    pub async fn admits(&self, users: &Users, header: Option<&HeaderValue>, peer_lock: &HashLock) -> bool {
        let Some((name, password)) = header.and_then(credentials) else { return false };
        let hash = users.0.get(&name).cloned();
        // The bcrypt hash is part of the digest, so a cached result no longer matches once the password has changed.
        let salt = hash.as_ref().map_or(&[][..], |hash| hash.text.as_bytes());
        let parts = [&[u8::from(hash.is_some())], salt, name.as_bytes(), b":", &password];
        let key = digest(&SHA256, &parts.concat()).as_ref().to_vec();
        let remembered = || self.outcomes.lock().ok()?.get(&key);
        if let Some(right) = remembered() {
            return right;
        }
        let locks = (peer_lock.clone().lock_owned().await, self.lock.clone().lock_owned().await);
        if let Some(right) = remembered() {
            return right;
        }
        let highest = users.0.values().map(|hash| hash.cost).max().unwrap_or(*COSTS.start());
        let outcomes = self.outcomes.clone();
        // The thread owns the locks and the result, because the client may leave before it is done.
        let check = move || {
            let _locks = locks;
            let right = verify(hash.as_ref(), &password, highest);
            if let Ok(mut outcomes) = outcomes.lock() {
                outcomes.add(key, right);
            }
            right
        };
        crate::detached("bcrypt", check).await.unwrap_or(false)
    }
}

fn credentials(header: &HeaderValue) -> Option<(String, Vec<u8>)> {
    let (_, encoded) =
        header.to_str().ok()?.split_once(' ').filter(|(s, _)| s.eq_ignore_ascii_case("basic"))?;
    let decoded = base64::prelude::BASE64_STANDARD.decode(encoded.trim()).ok()?;
    let colon = decoded.iter().position(|&byte| byte == b':')?;
    Some((str::from_utf8(&decoded[..colon]).ok()?.to_owned(), decoded[colon + 1..].to_vec()))
}

fn verify(hash: Option<&Hash>, password: &[u8], highest: u32) -> bool {
    if hash.is_some_and(|hash| bcrypt::verify(password, &hash.text).unwrap_or(false)) {
        return true;
    }
    for cost in padding(hash.map(|hash| hash.cost), highest) {
        let _ = std::hint::black_box(bcrypt::hash_with_salt(password, cost, [0; 16]));
    }
    false
}

/// The extra bcrypt costs to run after a failure. Every refusal then takes 2^highest rounds, so its timing does not
/// reveal which users exist.
fn padding(spent: Option<u32>, highest: u32) -> Range<u32> {
    spent.map_or(highest..highest + 1, |spent| spent..highest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_refusal_takes_the_same_work() {
        for spent in [None, Some(4), Some(10), Some(12)] {
            let rounds: u32 = spent.into_iter().chain(padding(spent, 12)).map(|cost| 1 << cost).sum();
            assert_eq!(rounds, 1 << 12, "{spent:?}");
        }
    }

    #[tokio::test]
    async fn a_known_password_does_not_wait_for_bcrypt() {
        let section = BTreeMap::from([("a".into(), bcrypt::hash("b", 4).unwrap())]);
        let users = Users::new(&section).unwrap().unwrap();
        let (checker, peer) = (Checker::default(), HashLock::default());
        let [right, wrong, repeated] =
            ["Basic YTpi", "Basic YTpj", "Basic YTpk"].map(HeaderValue::from_static);
        assert!(checker.admits(&users, Some(&right), &peer).await);
        assert!(!checker.admits(&users, Some(&repeated), &peer).await);

        let _busy = checker.lock.lock().await;
        let at_once =
            |header| tokio::time::timeout(std::time::Duration::ZERO, checker.admits(&users, header, &peer));
        assert_eq!(at_once(Some(&right)).await, Ok(true));
        assert_eq!(at_once(Some(&repeated)).await, Ok(false));
        assert!(at_once(Some(&wrong)).await.is_err());
    }
}
