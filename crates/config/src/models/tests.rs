use super::*;

/// `tables` is the content of `[models]`, and `variables` is `NAME=value` pairs between spaces.
fn resolve(tables: &str, default_model: Option<&str>, variables: &str) -> Result<Models, String> {
    let variables: Vec<_> = variables.split(' ').filter_map(|pair| pair.split_once('=')).collect();
    Models::resolve(&toml::from_str(tables).unwrap(), default_model, &Environment::with(&variables))
        .map_err(|error| error.0)
}

fn default_of(tables: &str, variables: &str) -> Arc<Model> {
    resolve(tables, None, variables).unwrap().get(None).unwrap()[0].clone()
}

#[test]
fn an_empty_table_gets_the_documented_defaults() {
    let model = default_of("[a]", "");
    assert_eq!((&*model.name, &*model.id), ("a", "a"));
    assert_eq!(model.base_url.as_str(), "https://api.openai.com/v1");
    assert_eq!((model.context_window, model.max_output_tokens), (128_000, None));
    assert_eq!((model.timeout.as_secs(), model.retries), (300, 9));
}

#[test]
fn the_default_model_comes_from_the_variables_and_then_the_file() {
    let two = "a.model = 'id-a'\nb.model = 'id-b'";
    for (tables, default_model, variables, expected) in [
        ("", None, "", None),
        ("", None, "WHARF_MODEL=", None),
        ("", None, "WHARF_MODEL=x", Some(("default", "x"))),
        ("", None, "OPENAI_MODEL=x", Some(("default", "x"))),
        ("", None, "WHARF_MODEL=x OPENAI_MODEL=y", Some(("default", "x"))),
        ("", None, "ANTHROPIC_MODEL=x", None),
        ("", None, "ANTHROPIC_MODEL=x ANTHROPIC_API_KEY=k", Some(("default", "x"))),
        ("[a]", None, "OPENAI_MODEL=x", Some(("a", "a"))),
        ("[a]\n[default]", None, "", Some(("default", "default"))),
        (two, None, "", None),
        (two, Some("b"), "", Some(("b", "id-b"))),
        (two, Some("b"), "WHARF_MODEL=a", Some(("a", "id-a"))),
        (two, Some("b"), "WHARF_MODEL=x", Some(("b", "x"))),
    ] {
        let models = resolve(tables, default_model, variables).unwrap();
        let found = models.get(None).ok().map(|chain| (&*chain[0].name, &*chain[0].id));
        assert_eq!(found, expected, "{tables:?}, {default_model:?}, {variables:?}");
    }
}

#[test]
fn the_provider_follows_the_variables_the_table_and_then_the_keys_that_are_set() {
    use Provider::{Anthropic, Openai, OpenaiResponses};
    for (table, variables, expected) in [
        ("", "", OpenaiResponses),
        ("provider = 'openai'", "", Openai),
        ("extra_body.reasoning_effort = 'high'", "", Openai),
        ("base_url = 'https://eu.api.openai.com/v1'", "", OpenaiResponses),
        ("base_url = 'https://api.openai.com/v1/chat/completions'", "", Openai),
        ("base_url = 'https://notapi.openai.com/v1'", "", Openai),
        ("provider = 'openai'", "WHARF_PROVIDER=anthropic", Anthropic),
        ("", "ANTHROPIC_API_KEY=k", Anthropic),
        ("", "ANTHROPIC_API_KEY=k OPENAI_API_KEY=k", OpenaiResponses),
        ("", "ANTHROPIC_API_KEY=k WHARF_API_KEY=k", OpenaiResponses),
        ("", "ANTHROPIC_API_KEY=k WHARF_BASE_URL=http://local", Openai),
        ("base_url = 'http://local'", "ANTHROPIC_API_KEY=k", Openai),
    ] {
        let model = default_of(&format!("[a]\n{table}"), variables);
        assert_eq!(model.provider, expected, "{table:?}, {variables:?}");
    }
}

#[test]
fn a_vendors_key_is_never_sent_to_a_url_from_the_file() {
    let (openai, in_file) = ("api.openai.com", "base_url = 'http://file'");
    for (table, variables, host, key) in [
        ("", "", openai, Some("vendor")),
        ("", "OPENAI_BASE_URL=http://vendor", "vendor", Some("vendor")),
        ("", "WHARF_BASE_URL=http://wharf", "wharf", Some("vendor")),
        (in_file, "OPENAI_BASE_URL=http://vendor", "file", None),
        (in_file, "WHARF_BASE_URL=http://wharf", "wharf", None),
        (in_file, "WHARF_API_KEY=wharf", "file", Some("wharf")),
        ("api_key_env = 'KEY'", "KEY=named\n", openai, Some("named")),
        ("api_key = 'file'\napi_key_env = 'KEY'", "KEY=named", openai, Some("file")),
        ("api_key = 'file'", "WHARF_API_KEY=wharf", openai, Some("wharf")),
    ] {
        let model =
            default_of(&format!("[a]\n{table}"), &format!("OPENAI_API_KEY=vendor {variables}"));
        let found = (model.base_url.host_str(), model.api_key.as_ref().map(Secret::expose));
        assert_eq!(found, (Some(host), key), "{table:?}, {variables:?}");
    }
}

#[test]
fn wharfs_variables_change_only_the_default_model() {
    let models = resolve("[a]\n[b]", Some("a"), "WHARF_API_KEY=k").unwrap();
    let has_key = |name| models.get(name).unwrap()[0].api_key.is_some();
    assert_eq!([None, Some("a"), Some("b")].map(has_key), [true, true, false]);
}

#[test]
fn a_chain_of_fallbacks_ends_before_it_would_repeat() {
    let tables = "a.fallback = 'b'\nb.fallback = 'c'\nc.fallback = 'b'\nd.fallback = 'd'";
    let models = resolve(tables, None, "").unwrap();
    for (name, expected) in [("a", "abc"), ("b", "bc"), ("c", "cb"), ("d", "d")] {
        let chain: String = models.get(Some(name)).unwrap().iter().map(|it| &*it.name).collect();
        assert_eq!(chain, expected);
    }
}

#[test]
fn an_invalid_model_is_refused_without_showing_a_secret() {
    for (table, variables, cause) in [
        (
            "base_url = 'localhost:8080'",
            "",
            "base_url (or WHARF_BASE_URL) must be a URL such as http://",
        ),
        ("", "WHARF_BASE_URL=wrong", "must be a URL"),
        ("", "WHARF_PROVIDER=acme", "WHARF_PROVIDER: unknown variant `acme`"),
        ("fallback = 'b'", "", "fallback is \"b\", but there is no [models.b] table"),
        ("api_key_env = 'sk-secret'", "", "the variable that api_key_env names is not set"),
        ("headers.x-key = \"sk-secret\\nmore\"", "", "the value of the header \"x-key\""),
        ("headers.'x key' = 'sk-secret'", "", "the name of the header \"x key\""),
    ] {
        let error = resolve(&format!("[a]\n{table}"), None, variables).unwrap_err();
        assert!(error.contains(cause) && !error.contains("sk-secret"), "{error}");
    }
}

#[test]
fn asking_for_a_missing_model_says_how_to_add_one() {
    for (tables, name, advice) in [
        ("", None, "Set WHARF_MODEL"),
        ("[a]\n[b]", None, "session_new one of: a, b."),
        ("[a]", Some("b"), "no [models.b] table"),
    ] {
        let error = resolve(tables, None, "").unwrap().get(name).unwrap_err();
        assert_eq!(error.code, Code::ModelNotConfigured);
        assert!(error.message.contains(advice), "{error}");
    }
}

#[test]
fn the_key_and_headers_are_secrets_except_for_flags_and_versions() {
    let table = "[a]\napi_key = 'the-api-key'\n[a.headers]\nauthorization = 'Bearer the-token'\n\
                 anthropic-beta = 'a-beta-flag'\napi-version = '2025-01-01'";
    let model = default_of(table, "");
    let secrets: Vec<_> = model.secrets().collect();
    assert_eq!(secrets, ["the-api-key", "Bearer the-token", "the-token"]);
    assert!(secrets.iter().all(|secret| !format!("{model:?}").contains(secret)));
}
