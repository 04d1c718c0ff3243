// @ts-check
// An OpenID provider for the tests, which signs in whoever it is told to.
// Arguments: its address, the client's redirect address, and whether it has the scope "groups".
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [issuer, redirect, hasGroupsScope] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${process.env.PACKAGES}/`).resolve("oidc-provider"));

/** @type {Map<string, object>} */
const accounts = new Map();
const provider = new Provider(issuer, {
  clients: [{ client_id: "nodeyard", client_secret: "client-secret", redirect_uris: [redirect] }],
  // As the standard says, the claims of these scopes go to userinfo, and not into the ID token.
  claims: {
    openid: ["sub", "_claim_names", "_claim_sources"],
    email: ["email", "email_verified"],
    profile: hasGroupsScope === "true" ? ["preferred_username"] : ["preferred_username", "groups"],
    ...(hasGroupsScope === "true" ? { groups: ["groups"] } : {}),
  },
  features: { devInteractions: { enabled: false } },
  findAccount: (/** @type {unknown} */ _, /** @type {string} */ accountId) => ({ accountId, claims: () => ({ sub: accountId, ...accounts.get(accountId) }) }),
});

// The page that would ask for a password takes the person's claims as its body. With none, the person refuses.
const serve = provider.callback();
createServer(async (request, response) => {
  if (!request.url?.startsWith("/interaction/")) return serve(request, response);
  const { uid, params } = await provider.interactionDetails(request, response);
  const claims = Buffer.concat(await request.toArray()).toString();
  if (claims === "") {
    return provider.interactionFinished(request, response, { error: "access_denied", error_description: "Not assigned to <this> application" });
  }
  accounts.set(uid, JSON.parse(claims));
  const grant = new provider.Grant({ accountId: uid, clientId: "nodeyard" });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(request, response, { login: { accountId: uid }, consent: { grantId: await grant.save() } });
}).listen(Number(new URL(issuer).port), "127.0.0.1");
