// A review's findings beside its change.
/** @import { Change, Child, Finding, Findings, Hunk, Me, State } from "./types.js" */
import { post } from "./api.js";
import { POLL_MS, useData, useDraft } from "./data.js";
import { Button, Dialog, Opener, field } from "./forms.js";
import { Folded, alert, badge, counted, facts } from "./parts.js";
import { h } from "./view.js";

/** @typedef {{ state: State, me: Me }} Context */
/** @typedef {{ text: string, old?: number, now?: number }} Line */

/** @type {(state: State, id: string, body: object) => Promise<void>} */
const act = ({ sessionId }, id, body) => post(`sessions/${sessionId}/findings/${id}`, body);

/** @type {(props: Context & { finding: Finding }) => Child} */
function Card({ state, me, finding }) {
  const { id, severity, title, path, line, why, fix, evidence, also = [], standing, ticket_id } = finding;
  const draft = useDraft(`dismiss ${id}`);
  const file = () => act(state, id, { action: "ticket" });
  const isPersonal = state.scope === "personal";
  /** @type {(what: string) => Child} */
  const warning = (what) => alert(isPersonal && `This review is personal, but everyone in the project will see ${what}.`);
  return h("article", { class: "card finding" },
    h("h3", {}, badge(severity, severity === "low" ? "" : severity === "medium" ? "warn" : "bad"), " ", title),
    facts(h("code", {}, `${path}:${line}`), standing),
    [why, ...also.map((text) => `Also: ${text}`), fix && `Fix: ${fix}`, evidence && `Evidence: ${evidence}`].map((text) => text && h("p", { class: "plain" }, text)),
    h("div", { class: "buttons" },
      ticket_id && h("a", { href: `#/board/${ticket_id}` }, "Its ticket"),
      me.canWrite && !ticket_id && (isPersonal
        ? h(Opener, { label: "Make a ticket", draw: (close) => h(Dialog, { title: "Make a ticket?", close, send: file, verb: "Make it" }, warning("this finding and its code")) })
        : h(Button, { act: file }, "Make a ticket")),
      me.canWrite && h(Opener, { label: "Dismiss", draw: (close) =>
        h(Dialog, { title: "Dismiss this finding", close, draft, verb: "Dismiss it", send: () => act(state, id, { action: "dismiss", reason: draft.values.reason }) },
          h("p", {}, "Later reviews will not report it."), field(draft, "reason", "Why", { rows: 2, required: true }), warning("its title and your reason")) })));
}

/** @type {(hunk: Hunk) => Line[]} */
function numbered({ old, new: now, text }) {
  return text.split("\n").slice(0, -1).map((text) => ({ text, old: text[0] === "+" ? undefined : old++, now: text[0] === "-" ? undefined : now++ }));
}

/** @type {(finding: Finding, line: Line) => boolean} */
function isAbout({ line, end_line = line, removed }, { old, now }) {
  const number = (removed ? old : now) ?? 0;
  return number >= line && number <= end_line;
}

/** @type {(context: Context, path: string, hunks: Hunk[], findings: Finding[]) => Child} */
function changedFile(context, path, hunks, findings) {
  const parts = hunks.map(numbered);
  /** @type {(finding: Finding) => number} */
  const partOf = (finding) => Math.max(0, parts.findIndex((lines) => lines.some((line) => isAbout(finding, line))));
  /** @type {(line: Line) => Child} */
  const row = (line) => h("div", { class: `${{ "+": "added", "-": "removed" }[line.text[0]] ?? ""} ${findings.some((it) => isAbout(it, line)) ? "meant" : ""}` },
    h("span", { class: "number" }, line.now ?? line.old), line.text);
  return parts.map((lines, index) => h("div", { class: "hunk" },
    h("pre", { class: "diff", tabindex: 0, role: "region", "aria-label": `${path}, part ${index + 1}` }, lines.map(row)),
    h("div", {}, findings.filter((finding) => partOf(finding) === index).map((finding) => h(Card, { ...context, finding, key: finding.id })))));
}

/** @type {(context: Context) => Child} */
export function Review({ state, me }) {
  const { data: change } = /** @type {ReturnType<typeof useData<Change>>} */ (useData(`sessions/${state.sessionId}/change`));
  const { data, error } = /** @type {ReturnType<typeof useData<Findings>>} */ (useData(`sessions/${state.sessionId}/findings`, POLL_MS));
  if (!data || !change) return alert(error?.message);
  const { findings, incomplete, refuted, dismissed = [], left_out = [] } = data;
  const hunks = Map.groupBy(change.hunks, ({ file }) => file);
  return h("div", { class: "review" },
    h("h2", { class: "section" }, [counted(findings.length, "finding"), refuted && `${refuted} refuted`].filter(Boolean).join(" · ")),
    alert(!state.busy && incomplete && `The review is incomplete. ${incomplete}`),
    findings.filter(({ path }) => change.files.every((file) => file.path !== path)).map((finding) => h(Card, { state, me, finding, key: finding.id })),
    change.files.map(({ path }, index) => {
      const own = findings.filter((finding) => finding.path === path);
      const label = [h("code", {}, path), own.length > 0 && [" ", badge(counted(own.length, "finding"), "warn")]];
      return h(Folded, { key: path, label, isOpen: own.length > 0 || change.files.length < 4, draw: () => changedFile({ state, me }, path, hunks.get(index) ?? [], own) });
    }),
    left_out.length > 0 && h("p", { class: "note" }, `Not reviewed: ${left_out.map(({ name, why }) => `${name} (${why})`).join(", ")}.`),
    dismissed.length > 0 && [h("h2", { class: "section" }, "Dismissed"), dismissed.map(({ id, title, why }) =>
      h("div", { class: "card spread", key: id }, h("div", {}, title, facts(why)), me.canWrite && h(Button, { act: () => act(state, id, { action: "restore" }) }, "Restore")))]);
}
