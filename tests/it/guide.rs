//! Runs the commands of `docs/guide.md`, as they are written there.

use crate::support::*;

/// A Node project with no dependencies. The file `prompt` is what the agent does for each of the guide's prompts.
const SHOP: &str = r#"
echo '{"name": "shop", "scripts": {"test": "node cart.js"}}' > package.json
echo '{"name": "shop", "lockfileVersion": 3, "packages": {"": {"name": "shop"}}}' > package-lock.json
printf 'audit=false\nupdate-notifier=false\noffline=true\n' > .npmrc
echo 'total = 1.234' > cart.js
echo 'result {}' > load
cat > prompt <<'END'
case $line in
*"Resolve the conflicts"*) echo 'total = (1.234 * 1.2).toFixed(2)' > cart.js ;;
*changelog*) echo 'Totals are rounded.' > CHANGELOG ;;
*Round*) echo 'total = 1.234.toFixed(2)' > cart.js ;;
*search*) echo 'search = () => []' > search.js ;;
*tax*) echo 'total = 1.234 * 1.2' > cart.js ;;
esac
END
"#;

#[tokio::test]
async fn the_guides_commands_take_three_tasks_to_three_branches() {
    let config = format!("default_agent = 'puppet'\n{}", puppet::agent("puppet"));
    let host = Setup::new().config(&config).start().await;
    let origin = host.setup.folder("origin", "git init -q --bare");
    let shop =
        host.setup.folder("shop", &format!("{SHOP}{INIT_REPO}; git remote add origin {origin:?}"));

    let blocks = include_str!("../../docs/guide.md").split("```sh\n").skip(1);
    let commands = String::from_iter(blocks.map(|rest| rest.split_once("```").unwrap().0));
    let script = format!("PATH={:?}:$PATH\n{commands}", host.setup.program.parent().unwrap());
    let mut bash = tokio::process::Command::new("bash");
    bash.args(["-exc", &script]).env_clear().envs(host.setup.variables()).current_dir(shop);
    let ended = soon("the guide", bash.kill_on_drop(true).output()).await.unwrap();
    let printed = String::from_utf8([ended.stdout, ended.stderr].concat()).unwrap();
    assert!(ended.status.success(), "{printed}");

    assert_has!(printed, "+ wharf prompt tax");
    let landed = "git show wharf/cart:CHANGELOG wharf/search:{cart,search}.js wharf/tax:cart.js";
    assert_eq!(
        shell(&origin, landed),
        "Totals are rounded.\ntotal = 1.234.toFixed(2)\nsearch = () => []\ntotal = (1.234 * 1.2).toFixed(2)\n"
    );
    assert_eq!(
        host.call("session_list", json!({"include_closed": true})).await["sessions"],
        json!([])
    );
}
