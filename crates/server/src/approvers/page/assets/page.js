// The passkey ceremonies. The server draws everything; this only ever writes text.

import { refresh, watch } from "./live.js";
import { forgetNotes } from "./notes.js";

/**
 * What the server says to ask a passkey. The last four come only with an enrolment.
 * @typedef {object} Options
 * @property {string} challenge
 * @property {string} rpId
 * @property {string[]} credentials
 * @property {number[]} algorithms
 * @property {string} user
 * @property {string} approver
 * @property {string} gate
 */

const TIMEOUT = 240_000;

/** @type {(text: string) => Uint8Array<ArrayBuffer>} */
const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));

/** @type {(bytes: ArrayBuffer | null) => string} */
const encode = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes ?? new ArrayBuffer(0))))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");

/** @type {(options: Options) => PublicKeyCredentialDescriptor[]} */
const descriptors = ({ credentials }) => credentials.map((id) => ({ type: "public-key", id: decode(id) }));

/** @type {(path: string, body: object) => Promise<any>} */
async function post(path, body) {
  const lost = "the server gave no answer; reload the page to see whether anything was done";
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  throw new Error(answer?.message ?? lost, { cause: answer });
}

/** @type {(options: Options) => Promise<{ user: string, assertion: object }>} */
async function sign(options) {
  const credential = /** @type {PublicKeyCredential} */ (
    await navigator.credentials.get({
      publicKey: {
        challenge: decode(options.challenge),
        rpId: options.rpId,
        allowCredentials: descriptors(options),
        userVerification: "required",
        timeout: TIMEOUT,
      },
    })
  );
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  const assertion = {
    id: encode(credential.rawId),
    client_data: encode(response.clientDataJSON),
    authenticator_data: encode(response.authenticatorData),
    signature: encode(response.signature),
  };
  return { user: encode(response.userHandle), assertion };
}

/** @type {(options: Options) => Promise<object>} */
async function create(options) {
  const name = `${options.approver} (gate ${options.gate})`;
  const credential = /** @type {PublicKeyCredential} */ (
    await navigator.credentials.create({
      publicKey: {
        challenge: decode(options.challenge),
        rp: { id: options.rpId, name: "Pawl" },
        user: { id: decode(options.user), name, displayName: name },
        pubKeyCredParams: options.algorithms.map((alg) => ({ type: "public-key", alg })),
        excludeCredentials: descriptors(options),
        authenticatorSelection: { residentKey: "required", requireResidentKey: true, userVerification: "required" },
        timeout: TIMEOUT,
      },
    })
  );
  const response = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  // Some passkey managers give only these two, and none of the methods that take them apart.
  return { client_data: encode(response.clientDataJSON), attestation_object: encode(response.attestationObject) };
}

/** @type {(fields: FormData) => string | null} */
const reasonIn = (fields) => String(fields.get("reason") ?? "").trim() || null;

/** Shows the second, in place of whatever the first picks. @type {(gone: string, shown: string) => void} */
function moveOn(gone, shown) {
  document.querySelectorAll(gone).forEach((element) => element.remove());
  document.querySelector(shown)?.removeAttribute("hidden");
  /** @type {HTMLElement | null} */ (document.querySelector(`${shown} :is(button, a)`))?.focus();
}

/** @type {Record<string, (fields: FormData, act: string | null, form: HTMLFormElement) => Promise<void>>} */
const ceremonies = {
  async enroll(fields) {
    const link = location.hash.slice(1);
    await post("/enroll", { link, name: fields.get("name"), creation: await create(await post("/enroll/start", { link })) });
    history.replaceState(null, "", "/login");
    moveOn("#enrolling", "#enrolled");
  },

  async login() {
    await post("/login", await sign(await post("/login/start", {})));
    // The form stands in for whichever screen was asked for, unless that takes a post.
    if (["/login", "/logout", "/review"].includes(location.pathname)) location.replace("/");
    else location.reload();
  },

  async remove(_, passkey) {
    const { assertion } = await sign(await post("/passkeys/remove/start", { passkey }));
    await post("/passkeys/remove", { passkey, assertion });
    moveOn("#naming, #removal", "#removed");
  },

  async name(fields, passkey) {
    const wish = { passkey, name: fields.get("name") };
    await post("/passkeys/name", { ...wish, assertion: (await sign(await post("/passkeys/name/start", wish))).assertion });
    location.assign("/settings");
  },

  async review(fields, motion, form) {
    await post("/review/start", { ...Object.fromEntries(fields), motion });
    const choice = Object.assign(document.createElement("input"), { type: "hidden", name: "motion", value: motion });
    form.append(choice);
    form.submit();
    choice.remove();
  },

  async decide(fields, act, form) {
    const vote = { act, digest: fields.get("digest"), reason: reasonIn(fields) };
    const decision = { vote, request: fields.get("request"), draft: fields.get("draft") };
    const { assertion } = await sign(await post("/decisions/start", decision));
    const answer = await post("/decisions", { ...decision, assertion });
    forgetNotes(form);
    location.replace(answer.location);
  },

  async more(fields, act, form) {
    const votes = fields.getAll("digest").map((digest) => ({ act, digest, reason: reasonIn(fields) }));
    const decision = { votes, request: fields.get("request"), draft: fields.get("draft") };
    const { assertion } = await sign(await post("/decisions/more/start", decision));
    const answer = await post("/decisions/more", { ...decision, assertion });
    forgetNotes(form);
    location.replace(answer.location);
  },

  async together(fields, _, form) {
    const votes = [...document.querySelectorAll("fieldset")].flatMap((answers) => {
      const act = answers.querySelector(":checked")?.getAttribute("value");
      return act ? [[answers.dataset.request, { act, digest: answers.dataset.digest, reason: reasonIn(fields) }]] : [];
    });
    if (votes.length === 0) throw new Error("answer at least one request first");
    const { assertion } = await sign(await post("/decisions/together/start", { votes }));
    /** @type {{ refused: [string, { message: string }][] }} */
    const { refused } = await post("/decisions/together", { votes, assertion });
    forgetNotes(form);
    for (const later of document.querySelectorAll("fieldset [value='']")) Object.assign(later, { checked: true });
    for (const [id, refusal] of refused) {
      tell(document.getElementById(`refused-${id}`), new Error(`your answer did not count: ${refusal.message}`, { cause: refusal }));
    }
    const rest = refused.length > 0 ? ` Each of the other ${refused.length} says why it did not.` : "";
    document.querySelector("#cast")?.replaceChildren(`${votes.length - refused.length} of ${votes.length} answers counted.${rest}`);
    setTimeout(refresh);
  },
};

/** @type {(error: unknown) => string} */
function explain(error) {
  const { name, message } = /** @type {Error} */ (error);
  if (name === "NotAllowedError") return "The passkey was not used, so nothing was done.";
  if (name === "InvalidStateError") return "This device has your passkey already. Log in with it instead.";
  if (name === "SecurityError") return "Passkeys need a host name: set public_url to one, not to an address.";
  return `${message}.`;
}

/** Says what went wrong, with a link to its cause. @type {(place: Element | null, error: unknown) => void} */
function tell(place, error) {
  const { cause, reason } = /** @type {{ cause?: { cause?: string, reason?: string } }} */ (error).cause ?? {};
  const link = Object.assign(document.createElement("a"), {
    href: cause ? `/requests/${encodeURIComponent(cause)}` : "/settings",
    textContent: cause ? "See that request" : "See the target",
  });
  place?.replaceChildren(explain(error), ...(cause || reason === "DRIFT" ? [" ", link] : []));
  // A link that is no good leaves nothing to press.
  if (reason?.startsWith("LINK_")) moveOn("#offer, #enrolling .field, #enrolling .buttons", "#otherwise");
}

/** @type {(form: HTMLFormElement, work: () => Promise<void>) => Promise<void>} */
async function attempt(form, work) {
  const problem = /** @type {HTMLElement} */ (form.querySelector(".problem"));
  if (form.ariaBusy === "true") return;
  [form.ariaBusy, problem.textContent] = ["true", ""];
  try {
    const { origin = location.origin } = form.dataset;
    if (origin !== location.origin) throw new Error(`open this page at ${origin}, where its passkeys belong`);
    if (!window.PublicKeyCredential) throw new Error("passkeys need HTTPS or localhost, and a browser that has them");
    await work();
  } catch (error) {
    tell(problem, error);
  } finally {
    form.ariaBusy = "false";
  }
}

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const ceremony = ceremonies[form.dataset.ceremony ?? ""];
  if (!ceremony) return;
  event.preventDefault();
  void attempt(form, () => ceremony(new FormData(form), event.submitter?.getAttribute("value") ?? null, form));
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element && target.id === "all")) return;
  for (const yes of document.querySelectorAll("fieldset:has([value='']:checked) [value=approve]")) {
    Object.assign(yes, { checked: true });
  }
});

// A grant is signed only as it is shown, so other terms draw it again.
document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && target.form?.id === "reach") target.form.submit();
});

// A link that is no good says so before the person is asked for anything.
const enrolling = /** @type {HTMLFormElement | null} */ (document.querySelector("#enrolling form"));
if (enrolling) {
  addEventListener("hashchange", () => location.reload());
  post("/enroll/start", { link: location.hash.slice(1) }).then(
    ({ approver }) => document.querySelector("#approver")?.replaceChildren(approver),
    (error) => tell(enrolling.querySelector(".problem"), error),
  );
}

if (document.querySelector("#frozen")) void watch();
