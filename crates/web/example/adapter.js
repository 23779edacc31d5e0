// The settings of one publication, and their policy.

/** @typedef {import("../types.js").Assessment} Assessment */

/** @type {(risk: Assessment["risk"], reason: string) => Assessment} */
const allow = (risk, reason) => ({ allowed: true, code: "POLICY_PASS", risk, reasons: [reason] });

/** @type {import("../types.js").Adapter} */
export const publication = {
  scenario: "content_publication",
  fieldOrder: ["visibility", "review_required", "embargo_hours", "headline"],
  fieldDefinitions: {
    visibility: { type: "string", enum: ["internal", "partners", "public"], label: "Visibility", description: "Who can read it." },
    review_required: { type: "boolean", label: "Review", description: "Whether an editor reads it first." },
    embargo_hours: { type: "integer", minimum: 0, maximum: 168, label: "Embargo", description: "Hours until it goes out." },
    headline: { type: "string", minLength: 1, maxLength: 120, label: "Headline", description: "Its title." },
  },
  initialValues: { visibility: "internal", review_required: true, embargo_hours: 0, headline: "Untitled draft" },
  policy({ field, previous, proposed }) {
    if (field === "review_required" && !proposed) {
      return { allowed: false, code: "REVIEW_REQUIRED", risk: "critical", reasons: ["Review stays on."] };
    }
    if (field === "visibility" && proposed === "public") return allow("high", "Anyone could read it.");
    if (field === "embargo_hours" && proposed < previous) return allow("medium", "It would go out sooner.");
    return allow("low", "It is within policy.");
  },
};
