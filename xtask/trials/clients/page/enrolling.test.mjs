// Enrolment needs only what every passkey gives, and later ceremonies are held to what it gave.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Person } from "./person.mjs";
import { Site } from "./site.mjs";

const site = await Site.start();
const LOG_IN = "Log in with a passkey";

/** Someone who has enrolled a passkey and not yet used it, and that passkey. */
async function enrolled() {
  const person = await Person.arrive(site);
  await person.enrol(site.link("lead"));
  const { credentials } = await person.authenticate("getCredentials");
  return { person, credential: credentials[0] };
}

for (const [index, [name, algorithm]] of Object.entries({ ES256: -7, Ed25519: -8, RS256: -257 }).entries()) {
  test(`a passkey of ${name} enrols with no method that takes its response apart, and approves`, async () => {
    const lead = await Person.arrive(site);
    await lead.page.addInitScript((alg) => {
      const { prototype } = AuthenticatorAttestationResponse;
      for (const method of ["getPublicKey", "getPublicKeyAlgorithm", "getAuthenticatorData"]) delete prototype[method];
      const create = navigator.credentials.create.bind(navigator.credentials);
      const pubKeyCredParams = [{ type: "public-key", alg }];
      navigator.credentials.create = ({ publicKey }) => create({ publicKey: { ...publicKey, pubKeyCredParams } });
    }, algorithm);
    await lead.enrol(site.link("lead"));
    await lead.submit(LOG_IN);
    const request = await site.propose({ max_parallel: 3 + index });
    await lead.open(request);
    await lead.submit("Approve");
    await site.reaches(request, "done");
    site.pawl("verify");
  });
}

test("a copy whose counter is behind that of the enrolment cannot be the first to log in", async () => {
  const { person, credential } = await enrolled();
  assert.ok(credential.signCount > 0);
  await person.authenticate("clearCredentials");
  await person.authenticate("addCredential", { credential: { ...credential, signCount: credential.signCount - 1 } });
  await person.press(LOG_IN);
  await person.sees(".problem", "counter went back");
});

test("a passkey that was made for one device cannot later say that it is synced", async () => {
  const { person, credential } = await enrolled();
  const logInWith = async (flags) => {
    await person.authenticate("setCredentialProperties", { credentialId: credential.credentialId, ...flags });
    await person.press(LOG_IN);
  };
  await logInWith({ backupEligibility: true, backupState: true });
  await person.sees(".problem", "whether it can be backed up");
  await logInWith({ backupEligibility: false, backupState: false });
  await person.sees("h1", "Inbox");
});
