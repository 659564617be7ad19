// Reads and writes the fields of the page's forms, for drafts.js and forms.js.

const managedForms = () => [...document.querySelectorAll("form[data-managed]")];
const forms = managedForms();

// A field shadows the form's property of the same name, such as "action", so use getAttribute on forms.
const queryAll = (form, selector) => [...form.querySelectorAll(selector)];
const tokenSelector = "input[name=_form]";
const versionSelector = "[type=hidden]:is([name=version], [name^=expected_])";
const isToggle = (field) => field.type === "checkbox" || field.type === "radio";
// A private field is never stored in a draft. URL fields are private, since many services put a key in their URL.
const isPrivate = (field) => field.matches("[type=password], [type=file], [type=url], [autocomplete=off]");
const visibleFields = (form) => queryAll(form, ":is(input, textarea, select)[name]:not([type=hidden])");

const idOf = (field) => (isToggle(field) ? `${field.name}=${field.value}` : field.name);
const labelOf = (field) => field.labels[0]?.firstChild.textContent.trim() || field.ariaLabel || field.name;

// Returns a field's value. After a conflict, a version field holds the new version, but this returns the one that
// the user began from (data-typed-under). The new version is valid only on the page that shows the conflict.
const readField = (field) => {
  if (isToggle(field)) return field.checked;
  if (field.options) return [...field.selectedOptions].map((option) => option.value).join("\n");
  return field.dataset.typedUnder ?? field.value;
};
const writeField = (field, value) => {
  delete field.dataset.typedUnder;
  if (isToggle(field)) field.checked = value;
  else if (field.options) for (const option of field.options) option.selected = value.split("\n").includes(option.value);
  else field.value = value;
};

// Identifies a form across page loads, by its action and its hidden fields.
const formKey = (form) => {
  const subject = queryAll(form, `[type=hidden]:not(${versionSelector}, ${tokenSelector})`).map((field) => [field.name, field.value]);
  return JSON.stringify([form.getAttribute("action"), subject]);
};

// Each field's value when the page loaded.
const initial = new Map(forms.flatMap((form) => [...visibleFields(form), ...queryAll(form, versionSelector)]).map((field) => [field, readField(field)]));
const editedFields = (form) => visibleFields(form).filter((field) => field.hasAttribute("data-typed") || readField(field) !== initial.get(field));
const privateFields = (form) => editedFields(form).filter((field) => isPrivate(field) && field.value);

const reveal = (form) => {
  for (let details = form; (details = details.parentElement?.closest("details")); ) details.open = true;
};

// Copies the values of fields from the old page into a form of the new page.
const copyFields = (fields, form) => {
  for (const old of fields) {
    const field = queryAll(form, "[name]").find((field) => idOf(field) === idOf(old));
    if (field && old.files) field.files = old.files;
    else if (field) writeField(field, readField(old));
  }
};
