// A real OpenID provider for one host: provider.cjs HOST_URL. It prints its issuer on stderr.
//
// A person signs in with only a name. POST /rotate/ALGORITHM replaces the signing key, and a token
// request's x-claims header overrides claims before they are signed.

const { generateKeyPairSync, randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");
const { Provider } = require("oidc-provider");

const LIFETIME = 600_000;
const ISSUED = ["AccessToken", "ClientCredentials", "Grant", "IdToken", "Interaction", "RefreshToken", "Session"];
const GROUPS = { alice: ["staff", "developers"], ada: ["developers", "operators"], vic: ["staff"] };
const FORM =
  '<link rel="icon" href="data:,"><form method="post"><input name="name" aria-label="Name"><button>Log in</button></form>';

function newKey(alg) {
  const { privateKey } =
    alg === "ES256"
      ? generateKeyPairSync("ec", { namedCurve: "P-256" })
      : generateKeyPairSync("rsa", { modulusLength: 2048 });
  return { ...privateKey.export({ format: "jwk" }), alg, kid: randomUUID(), use: "sig" };
}

function newProvider(issuer, alg) {
  const machine = {
    client_secret: "secret",
    grant_types: ["client_credentials"],
    redirect_uris: [],
    response_types: [],
  };
  const redirect_uris = [`${process.argv[2]}/auth/callback`];
  return new Provider(issuer, {
    jwks: { keys: [newKey(alg)] },
    cookies: { keys: ["test"] },
    scopes: ["openid", "offline_access", "wharf"],
    claims: { openid: ["sub"], profile: ["groups"] },
    conformIdTokenClaims: false,
    clientDefaults: { id_token_signed_response_alg: alg },
    clients: [
      { client_id: "public", token_endpoint_auth_method: "none", redirect_uris },
      { client_id: "confidential", client_secret: "s3cret +/%", redirect_uris },
      ...[...Object.keys(GROUPS), "guest"].map((client_id) => ({ client_id, ...machine })),
    ],
    ttl: Object.fromEntries(ISSUED.map((kind) => [kind, LIFETIME / 1000])),
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: GROUPS[sub] }) }),
    extraTokenClaims: (_, token) => ({ groups: GROUPS[token.accountId ?? token.clientId] }),
    formats: {
      customizers: {
        jwt: (request, _, jwt) => Object.assign(jwt.payload, JSON.parse(request.get("x-claims") || "{}")),
      },
    },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({
          scope: "wharf",
          audience,
          accessTokenFormat: "jwt",
          jwt: { sign: { alg } },
        }),
      },
    },
  });
}

async function logIn(provider, request, response) {
  if (request.method === "GET") return response.setHeader("content-type", "text/html").end(FORM);
  const accountId = new URLSearchParams(await text(request)).get("name");
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, params.scope);
  return provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

const server = createServer().listen(0, "127.0.0.1", () => {
  // Use localhost, which a browser treats as a different site from the host's 127.0.0.1.
  const issuer = `http://localhost:${server.address().port}`;
  let provider = newProvider(issuer, "RS256");
  server.on("request", (request, response) => {
    const [, route, alg] = request.url.split("/");
    if (route === "interaction") return logIn(provider, request, response);
    if (route !== "rotate") return provider.callback()(request, response);
    provider = newProvider(issuer, alg);
    response.end();
  });
  console.error(`ready at ${issuer}`);
});
setTimeout(() => process.exit(1), LIFETIME);
