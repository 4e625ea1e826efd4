const oldAPI = "ioutil\\.";
const change = "Replace the deprecated io/ioutil with io and os";
const tests = "make test";

// Finding the files takes no judgement, so it costs no tokens.
const found = await sh(`git grep -lzE ${quote(oldAPI)} -- '*.go'`);
if (found.code > 1) throw new Error(found.stderr);
const files = found.stdout.split("\0").filter(Boolean);
log(`${files.length} files to migrate`);

// The first check fails until the file is migrated, so passing it proves something.
const goals = await map(files, (file) =>
  goal(`${change} in ${file}`, {
    checks: [`test -f ${quote(file)} && ! grep -qE ${quote(oldAPI)} ${quote(file)}`, tests],
    scope: [file.replace(/[*?[\]{}\\]/g, "\\$&")],
  }),
);

const { outcome, merged } = await merge(goals);
return `${merged.length} of ${files.length} files migrated (${outcome})`;
