use parking_lot::Mutex;

use super::*;

const OWNER_ID: &str = "the owner's id";

#[derive(Default)]
struct InMemory(Mutex<Vec<Credential>>);

impl Credentials for InMemory {
    fn add(&self, credential: &Credential) -> wharfd_store::Result<()> {
        self.0.lock().push(credential.clone());
        Ok(())
    }

    fn get(&self, id: &str) -> wharfd_store::Result<Option<Credential>> {
        Ok(self.0.lock().iter().find(|credential| credential.id == id).cloned())
    }

    fn all(&self) -> wharfd_store::Result<Vec<Credential>> {
        Ok(self.0.lock().clone())
    }

    fn remove(&self, id: &str) -> wharfd_store::Result<bool> {
        Ok(self.0.lock().extract_if(.., |credential| credential.id == id).count() > 0)
    }
}

fn token(secret: &str) -> Credential {
    Credential { id: digest(secret), ..Credential::new("ana", "member") }
}

fn stored(credentials: &[Credential]) -> StoredCredentials {
    StoredCredentials::new(Arc::new(InMemory(credentials.to_vec().into())), OWNER_ID.into())
}

async fn sign_in(stored: &StoredCredentials, source: &Credential) -> Credential {
    let secret = stored.redeem_link(&stored.create_link(source).await.unwrap()).await.unwrap();
    stored.find_cookie(&secret.cookie, &secret.key).await.unwrap().unwrap()
}

#[tokio::test]
async fn each_secret_works_only_as_its_own_kind() {
    let stored = stored(&[token("t")]);
    let code = stored.create_link(&token("t")).await.unwrap();
    assert!(stored.find_token(&code).await.unwrap().is_none());
    assert!(stored.redeem_link("t").await.is_err());

    let BrowserSecret { cookie, key } = stored.redeem_link(&code).await.unwrap();
    assert!(stored.find_cookie(&cookie, &key).await.unwrap().is_some());
    assert!(stored.find_cookie(&cookie, "").await.unwrap().is_none());
    assert!(stored.find_token(&format!("{cookie}.{key}")).await.unwrap().is_none());
    assert!(stored.find_token("t").await.unwrap().is_some());
}

#[tokio::test]
async fn a_link_works_once_and_for_five_minutes() {
    for (age_minutes, works) in [(4, true), (6, false)] {
        let created_at = Timestamp::now() - SignedDuration::from_mins(age_minutes);
        let stored = stored(&[Credential { kind: CredentialKind::Link, created_at, ..token("c") }]);
        assert_eq!(stored.redeem_link("c").await.is_ok(), works);
        assert!(stored.redeem_link("c").await.is_err());
    }
}

#[tokio::test]
async fn revoking_a_token_ends_every_sign_in_that_came_from_it() {
    let stored = stored(&[token("t")]);
    let first = sign_in(&stored, &token("t")).await;
    let second = sign_in(&stored, &first).await;
    stored.remove(&token("t")).await.unwrap();
    for cookie in [first, second] {
        assert!(!stored.is_valid(&cookie).await.unwrap());
    }
}

#[tokio::test]
async fn the_owner_and_oidc_users_sign_in_without_a_stored_token() {
    for (id, parent) in [(OWNER_ID, Some(OWNER_ID)), ("", None)] {
        let cookie = sign_in(&stored(&[]), &Credential { id: id.into(), ..token("t") }).await;
        assert_eq!(cookie.parent.as_deref(), parent);
    }
}

#[tokio::test]
async fn a_cookie_expires_with_its_token_or_after_thirty_days() {
    let in_days = |days: i64| Timestamp::now() + SignedDuration::from_hours(24 * days);
    for (token_days, cookie_days) in [(Some(1), 1), (Some(90), 30), (None, 30)] {
        let token = Credential { expires_at: token_days.map(in_days), ..token("t") };
        let cookie = sign_in(&stored(std::slice::from_ref(&token)), &token).await;
        let expected = in_days(cookie_days - 1)..=in_days(cookie_days);
        assert!(expected.contains(&cookie.expires_at.unwrap()), "{token_days:?}");
    }
}

#[tokio::test]
async fn a_principals_oldest_sign_in_makes_room_and_no_one_elses() {
    let others = Credential { name: "bo".into(), kind: CredentialKind::Cookie, ..token("other") };
    let stored = stored(&[token("t"), others.clone()]);
    let mut cookies = Vec::new();
    for _ in 0..=MAX_SIGN_INS {
        cookies.push(sign_in(&stored, &token("t")).await);
    }
    for (credential, is_valid) in [(&cookies[0], false), (&cookies[1], true), (&others, true)] {
        assert_eq!(stored.is_valid(credential).await.unwrap(), is_valid);
    }
}
