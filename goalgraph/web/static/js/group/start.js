// The form that starts a batch file.

import { paragraph } from "../lib/dom.js";
import { field, keyField, limitFields } from "../lib/forms.js";
import { launchForm, limitsIn, more, permissionsField, placeFields, priceField } from "../lib/launch.js";

const TEXTS = ["file", "workspace", "jobs", "model", "key", "price", "permissions"];

/** Returns the function that opens it. */
export function batchForm(api) {
  const start = (fields) => {
    const texts = Object.fromEntries(TEXTS.map((name) => [name, fields[name].value]));
    return api.post("batches", { ...texts, limits: limitsIn(fields) });
  };
  let parts = null;
  return () => {
    if (!parts?.dialog.isConnected) {
      parts = launchForm(api, { id: "batch", title: "Run a batch file", draft: "/new batch", body: body(), start });
    }
    parts.dialog.showModal();
  };
}

function body() {
  const hint = "a TOML file with `[[goal]]` tables";
  return [
    field("Batch file", "file", { class: "code", required: true, autofocus: true, hint }),
    placeFields("batch"),
    field("Jobs", "jobs", { inputmode: "numeric", hint: "goals at once; if blank, the file's or 1" }),
    limitFields(),
    paragraph("Limits are for all goals together. A file that has run before goes on where it stood.", "quiet"),
    more("Key, price and approvals", keyField(), priceField(), permissionsField()),
  ];
}
