use crate::sandbox::user_settings::FILES;

#[test]
fn a_copy_keeps_the_registries_and_proxies_and_no_credential() {
    for (name, original, copy) in [
        (
            ".npmrc",
            "\u{feff}registry = https://r.test/\r\n@shop:registry=https://ada:SECRET@s.test/\n\
             //r.test/:_authToken=SECRET\n_auth=SECRET\n; SECRET\nhttps-proxy=http://p.test\nx=SECRET",
            "\u{feff}registry = https://r.test/\n@shop:registry=https://s.test/\nhttps-proxy=http://p.test\n",
        ),
        (
            ".yarnrc",
            "registry \"https://r.test\"\n\"@shop:registry\" \"https://s.test\"\n\"//r.test/:_authToken\" \"SECRET\"",
            "registry \"https://r.test\"\n\"@shop:registry\" \"https://s.test\"\n",
        ),
        (
            ".yarnrc.yml",
            "npmRegistryServer: \"https://r.test\"\nnpmAuthToken: SECRET\nnpmScopes:\n  a:\n    npmAuthToken: SECRET\n  b:\n    npmAuthToken: SECRET\n    npmRegistryServer: https://b.test",
            "npmRegistryServer: \"https://r.test\"\nnpmScopes:\n  b:\n    npmRegistryServer: https://b.test\n",
        ),
        (
            ".config/pip/pip.conf",
            "[global]\nindex-url = https://a@b.test:SEC'RET@r.test/simple\n# SECRET\nproxy = ada:SECRET@p.test:3128",
            "[global]\nindex-url = https://r.test/simple\n\nproxy = p.test:3128",
        ),
        (
            ".m2/settings.xml",
            "<settings><!-- SECRET --><servers>\n<server><privateKey>SECRET</privateKey></server></servers>\
             <proxy><host>p</host><password >SECRET</password></proxy><properties/><mirror/>\
             <properties><token>SECRET</token></properties></settings>",
            "<settings><proxy><host>p</host></proxy><properties/><mirror/></settings>",
        ),
        (
            ".ssh/config",
            "Host work\n  HostName git.test\n  setenv TOKEN=SECRET\n  ProxyCommand sshpass -p SECRET ssh a\n  ControlPath ~/.ssh/x\n  Port 22\n",
            "Host work\n  HostName git.test\n  Port 22\n",
        ),
    ] {
        let (_, filter, _) = FILES.iter().find(|(file, ..)| *file == name).unwrap();
        assert_eq!(filter(original), copy, "{name}");
    }
}
