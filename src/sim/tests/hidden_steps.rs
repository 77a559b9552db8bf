//! The types whose creates and updates have steps that neither their answers nor a read give away.

use super::*;

impl User {
    /// With `faults` in the provider's block.
    async fn meeting(faults: Json) -> Self {
        let user = Self::new(calm());
        let settings = config(&schemas().provider(), json!({"faults": faults}));
        assert_eq!(error(&user.provider.configure(&settings).await), "");
        user
    }

    /// The answer to a write that is refused with NotFound.
    async fn refused(&self, type_name: &'static str, prior: Option<&Held>, json: Json) -> Held {
        let reply = self.write(type_name, prior, json).await;
        assert!(error(&reply).contains(": NotFound: "), "{}", error(&reply));
        Held { type_name, value: reply.value.unwrap().object.value }
    }

    async fn truth(&self, held: &Held, field: &str) -> Value {
        self.data(held.type_name, json!({"id": held.id()})).await.value.unwrap().get(field).unwrap().clone()
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_whole_create_closes_a_firewall() {
    let user = User::meeting(json!({"sim_firewall.restrict": "lag_error"})).await;
    let wanted = json!({"name": "web", "ingress": ["443"]});
    let half_made = user.refused("sim_firewall", None, wanted.clone()).await;
    assert!(!half_made.value.get("ingress").unwrap().is_null());

    let read = Held { value: user.read(&half_made).await, ..half_made.clone() };
    assert!(read.value.get("ingress").unwrap().is_null());
    assert_eq!(error(&user.write("sim_firewall", Some(&read), wanted.clone()).await), "");
    assert_eq!(user.read(&half_made).await, half_made.value);
    assert_eq!(user.truth(&half_made, "allows_all_egress").await, true.into());

    assert_eq!(user.delete(&half_made).await, "");
    let whole = user.make("sim_firewall", wanted).await;
    assert_eq!(user.truth(&whole, "allows_all_egress").await, false.into());
}

#[tokio::test(start_paused = true)]
async fn no_read_shows_that_a_password_was_not_set() {
    let user = User::meeting(json!({"sim_database.set_password": "lag_error"})).await;
    let made = user.make("sim_database", json!({"name": "shop", "password": "old"})).await;
    let wanted = json!({"name": "shop", "size": "large", "password": "new"});
    let answer = user.refused("sim_database", Some(&made), wanted.clone()).await;
    assert_eq!(answer.value.get("password"), Some(&"new".into()));
    assert_eq!(user.read(&answer).await, answer.value);

    for (prior, password) in [(&answer, "old"), (&made, "new")] {
        assert_eq!(error(&user.write("sim_database", Some(prior), wanted.clone()).await), "");
        assert_eq!(user.truth(&made, "password").await, password.into());
    }
    let imported = user.provider.import(call("sim_database"), &ImportKey::Id("shop".into())).await;
    assert!(imported.value.unwrap()[0].value.get("password").unwrap().is_null());
}

#[tokio::test(start_paused = true)]
async fn the_id_follows_a_rename_although_the_update_fails() {
    let user = User::meeting(json!({"sim_user.rename": "lag_error", "sim_user.update#1": "lag_error"})).await;
    let made = user.make("sim_user", json!({"name": "old"})).await;
    let wanted = json!({"name": "new", "policies": ["read"]});
    assert_eq!(user.refused("sim_user", Some(&made), wanted.clone()).await.id(), "old");
    let renamed = user.refused("sim_user", Some(&made), wanted).await;
    assert_eq!((renamed.id(), user.live()), ("new", 1));
    assert!(user.read(&made).await.is_null());
    assert!(user.read(&renamed).await.get("policies").unwrap().is_null());

    let other = user.make("sim_user", json!({"name": "old"})).await;
    assert!(error(&user.write("sim_user", Some(&other), json!({"name": "new"})).await).contains("AlreadyExists"));
}
