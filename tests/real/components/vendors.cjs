// Mocks of hosted OpenID providers: vendors.cjs HOST_URL. It prints its address on stderr.
//
// Each mock issues tokens with the claims that its vendor documents, for ana@example.com, who is in
// the group "engineering" or has the role "member". The authorization endpoint signs her in at
// once. GET /VENDOR/access returns an access token as an MCP client would get it. The query of
// either request may have `claims`, which override the provider's own.

const { createHash, generateKeyPairSync, randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");
const { SignJWT } = require("jose");

const host = process.argv[2];
const SECRET = "s3cret +/%";
const email = "ana@example.com";
const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const grants = new Map();

const entra = (base) => ({
  issuer: `${base}/TENANT_ID/v2.0`,
  id: { sub: "pairwise-1", oid: "0f6e", preferred_username: email, roles: ["member"], ver: "2.0" },
  userinfo: { sub: "pairwise-1", name: "Ana" },
});

const VENDORS = {
  okta: (base) => ({
    issuer: `${base}/oauth2/default`,
    // When an access token is issued too, the ID token has only the basic claims.
    id: { sub: "00u1", email },
    access: { sub: email, uid: "00u1", aud: "api://default", cid: "CLIENT_ID", email, groups: ["Everyone", "engineering"] },
    userinfo: { sub: "00u1", email, email_verified: true, groups: ["Everyone", "engineering"] },
  }),
  keycloak: (base) => ({
    issuer: `${base}/realms/REALM`,
    id: { sub: "5c1d", azp: "CLIENT_ID", preferred_username: "ana", email, email_verified: true },
    access: {
      sub: "5c1d",
      aud: ["wharf", "account"],
      email,
      email_verified: true,
      realm_access: { roles: ["offline_access", "engineering"] },
    },
    userinfo: { sub: "5c1d", email, email_verified: true },
  }),
  entra: (base) => ({ ...entra(base), access: { ...entra(base).id, aud: "CLIENT_ID" } }),
  entra1: (base) => ({
    ...entra(base),
    access: { iss: `${base}/sts/TENANT_ID/`, aud: "api://CLIENT_ID", sub: "pairwise-1", oid: "0f6e", upn: email, roles: ["member"] },
  }),
  cognito: (base) => ({
    issuer: `${base}/POOL_ID`,
    // Cognito sends email_verified as a string for users who come from another provider.
    id: { sub: "7b2e", token_use: "id", "cognito:username": "ana", "cognito:groups": ["engineering"], email, email_verified: "true" },
    access: { sub: "7b2e", token_use: "access", client_id: "CLIENT_ID", username: "ana", "cognito:groups": ["engineering"] },
    userinfo: { sub: "7b2e", username: "ana", email, email_verified: "true" },
  }),
  // This provider's access tokens are opaque, and it accepts a client's secret only in the form
  // body.
  plain: (base) => ({
    issuer: base,
    methods: ["client_secret_post"],
    id: { sub: "1" },
    userinfo: { sub: "1", email, email_verified: true, groups: "Wharf users" },
  }),
};

const sign = (claims) =>
  new SignJWT(claims).setProtectedHeader({ alg: "RS256", kid: "k" }).setIssuedAt().setExpirationTime("1h").sign(privateKey);

/** The OAuth error for a token request with wrong client credentials, if any. */
function clientError(vendor, authorization, form) {
  if (authorization && (form.has("client_id") || form.has("client_secret"))) {
    return { error: "invalid_request", error_description: "Cannot supply multiple client credentials." };
  }
  const given = authorization
    ? atob(authorization.slice("Basic ".length)).split(":").map((part) => new URLSearchParams(`v=${part}`).get("v"))
    : [form.get("client_id"), form.get("client_secret")];
  const isAllowed = vendor.methods?.includes(authorization ? "client_secret_basic" : "client_secret_post") ?? true;
  if (!isAllowed || given[0] !== "CLIENT_ID" || given[1] !== SECRET) {
    return { error: "invalid_client", error_description: "The client secret is wrong." };
  }
}

async function answer(request, response, origin) {
  const url = new URL(request.url, origin);
  const [name, query] = [url.pathname.split("/")[1], Object.fromEntries(url.searchParams)];
  const base = `${origin}/${name}`;
  const vendor = VENDORS[name](base);
  const json = (body, status = 200) => response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  const access = (claims) => (vendor.access ? sign({ iss: vendor.issuer, ...vendor.access, ...claims }) : randomUUID());
  const claims = JSON.parse(query.claims ?? "{}");
  switch (origin + url.pathname) {
    case `${vendor.issuer}/.well-known/openid-configuration`:
      return json({
        issuer: vendor.issuer,
        jwks_uri: `${base}/keys`,
        authorization_endpoint: `${base}/authorize`,
        token_endpoint: `${base}/token`,
        userinfo_endpoint: `${base}/userinfo`,
        token_endpoint_auth_methods_supported: vendor.methods ?? ["client_secret_basic", "client_secret_post"],
      });
    case `${base}/keys`:
      return json({ keys: [{ ...publicKey.export({ format: "jwk" }), kid: "k", use: "sig" }] });
    case `${base}/access`:
      return response.end(await access(claims));
    case `${base}/authorize`: {
      const code = randomUUID();
      grants.set(code, { query, claims });
      return response.writeHead(302, { location: `${host}/auth/callback?code=${code}&state=${query.state}` }).end();
    }
    case `${base}/token`: {
      const form = new URLSearchParams(await text(request));
      const error = clientError(vendor, request.headers.authorization, form);
      if (error) return json(error, 401);
      const grant = grants.get(form.get("code"));
      const challenge = createHash("sha256").update(form.get("code_verifier")).digest("base64url");
      if (grant?.query.code_challenge !== challenge || grant.query.redirect_uri !== form.get("redirect_uri")) {
        return json({ error: "invalid_grant" }, 400);
      }
      const id = { iss: vendor.issuer, aud: "CLIENT_ID", nonce: grant.query.nonce, ...vendor.id, ...grant.claims };
      const access_token = await access({});
      grants.delete(form.get("code"));
      grants.set(`Bearer ${access_token}`, grant);
      return json({ token_type: "Bearer", access_token, id_token: await sign(id) });
    }
    case `${base}/userinfo`:
      return grants.has(request.headers.authorization) ? json(vendor.userinfo) : json({ error: "invalid_token" }, 401);
    default:
      return json({ error: "not_found" }, 404);
  }
}

const server = createServer().listen(0, "127.0.0.1", () => {
  const origin = `http://localhost:${server.address().port}`;
  server.on("request", (request, response) => answer(request, response, origin));
  console.error(`ready at ${origin}`);
});
setTimeout(() => process.exit(1), 600_000);
