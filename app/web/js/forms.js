// Forms whose fields are named as the API names them.

/** Keeps each `data-when="name=a,b"` part shown and enabled only while that field has such a value. */
export function showRelevantParts(form) {
  const update = () => {
    for (const part of form.querySelectorAll("[data-when]")) {
      const [name, values] = part.dataset.when.split("=");
      part.hidden = part.disabled = !values.split(",").includes(form.elements[name].value);
    }
  };
  form.addEventListener("change", update);
  update();
}

/** The values of the enabled fields, typed. Empty ones are left to the service's defaults. */
export function readFields(form) {
  const fields = {};
  for (const field of form.querySelectorAll("[name]:enabled")) {
    if (field.value === "" || (field.type === "radio" && !field.checked)) continue;
    if (field.type === "checkbox") fields[field.name] = field.checked;
    else fields[field.name] = field.type === "number" ? field.valueAsNumber : field.value;
  }
  return fields;
}
