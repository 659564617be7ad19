// Reads and writes the fields of the page's forms, for drafts.js and forms.js.

const managedForms = () => [...document.querySelectorAll("form[data-managed]")];
const forms = managedForms();

// A form's fields hide its own properties (one is named "action"), so forms are read by attribute.
const all = (form, selector) => [...form.querySelectorAll(selector)];
const token = "input[name=_form]";
const precondition = "[type=hidden]:is([name=version], [name^=expected_])";
const isToggle = (field) => field.type === "checkbox" || field.type === "radio";
// Many services put a key in their URL, where nothing tells it from the rest.
const isPrivate = (field) => field.matches("[type=password], [type=file], [type=url], [autocomplete=off]");
const visibleFields = (form) => all(form, ":is(input, textarea, select)[name]:not([type=hidden])");

const idOf = (field) => (isToggle(field) ? `${field.name}=${field.value}` : field.name);
const labelOf = (field) => field.labels[0]?.firstChild.textContent.trim() || field.ariaLabel || field.name;

// A version that a conflict has renewed is read as it was before, since it holds only on the page that shows the conflict.
const read = (field) => {
  if (isToggle(field)) return field.checked;
  if (field.options) return [...field.selectedOptions].map((option) => option.value).join("\n");
  return field.dataset.typedUnder ?? field.value;
};
const write = (field, value) => {
  delete field.dataset.typedUnder;
  if (isToggle(field)) field.checked = value;
  else if (field.options) for (const option of field.options) option.selected = value.split("\n").includes(option.value);
  else field.value = value;
};

// The same form has the same key on every load of its page.
const keyOf = (form) => {
  const subject = all(form, `[type=hidden]:not(${precondition}, ${token})`).map((field) => [field.name, field.value]);
  return JSON.stringify([form.getAttribute("action"), subject]);
};

// What each field held when the page came.
const shown = new Map(forms.flatMap((form) => [...visibleFields(form), ...all(form, precondition)]).map((field) => [field, read(field)]));
const typedFields = (form) => visibleFields(form).filter((field) => field.hasAttribute("data-typed") || read(field) !== shown.get(field));
const privateFields = (form) => typedFields(form).filter((field) => isPrivate(field) && field.value);

const unfold = (form) => {
  for (let folded = form; (folded = folded.parentElement?.closest("details")); ) folded.open = true;
};

// Gives a form of a new page what some fields of the old page hold.
const carry = (fields, form) => {
  for (const old of fields) {
    const field = all(form, "[name]").find((field) => idOf(field) === idOf(old));
    if (field && old.files) field.files = old.files;
    else if (field) write(field, read(old));
  }
};
