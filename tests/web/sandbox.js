// A project, a home and a loopback model that hold nothing of this machine's.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";

export const BINARY = process.env.ROUNDTABLE_BINARY ?? join(import.meta.dirname, "../../target/debug/roundtable");

// `answer` gets each request and yields the reply in pieces.
export async function sandbox(t, answer) {
  const model = createServer(async (request, response) => {
    const send = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
    if (request.method === "GET") return response.writeHead(request.url === "/v1/models" ? 200 : 404).end('{"data": [{"id": "gpt-6-luna"}]}');
    try {
      for await (const content of answer(await json(request))) send({ choices: [{ delta: { content } }] });
    } catch ({ message }) {
      return response.writeHead(400).end(JSON.stringify({ error: { message } }));
    }
    send({ choices: [{ delta: {}, finish_reason: "stop" }], usage: { prompt_tokens: 900, completion_tokens: 120 } });
    response.end("data: [DONE]\n\n");
  });
  await once(model.listen(0, "127.0.0.1"), "listening");
  const root = mkdtempSync(join(tmpdir(), "roundtable-"));
  const cwd = join(root, "project");
  mkdirSync(join(cwd, ".git"), { recursive: true });
  const url = `http://127.0.0.1:${model.address().port}`;
  const env = {
    HOME: root, PATH: "", ROUNDTABLE_ENV_FILE: "/dev/null", ROUNDTABLE_USER: "pat", ROUNDTABLE_TOOLSETS: "all",
    ROUNDTABLE_PROVIDER: "openai", OPENAI_API_KEY: "sk-test-0123456789", OPENAI_BASE_URL: `${url}/v1`, OLLAMA_URL: url,
    ANTHROPIC_BASE_URL: url, TOGETHER_BASE_URL: url, REPLICATE_BASE_URL: url, HF_ENDPOINT: url,
    LMSTUDIO_BASE_URL: `${url}/absent`, LLAMACPP_BASE_URL: `${url}/absent`, VLLM_BASE_URL: `${url}/absent`,
  };
  const children = [];
  t.after(() => {
    for (const child of children) child.kill("SIGKILL");
    model.close().closeAllConnections();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });
  const start = (...args) => children[children.push(spawn(BINARY, args, { cwd, env })) - 1];
  const run = async (...args) => {
    const running = promisify(execFile)(BINARY, args, { cwd, env });
    running.child.stdin.end();
    return (await running).stdout.trim();
  };
  return {
    cwd,
    env,
    run,
    json: async (...args) => JSON.parse(await run(...args, "--json")),
    git: (...args) => promisify(execFile)("/usr/bin/git", ["-c", "user.name=Pat", "-c", "user.email=pat@example.com", ...args], { cwd, env }),
    write(path, text) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), text);
    },
    start,
    async listen(...args) {
      const child = start(...args);
      const [line] = await once(createInterface(child.stderr), "line");
      return { child, url: new URL(line.match(/http:\S+/)[0]) };
    },
    // A separate stdio server, and a function that calls its tools.
    async stdio(agent = "editor") {
      const child = start("serve", "--agent", agent);
      const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
      const request = async (method, params) => {
        child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
        for (;;) {
          const message = JSON.parse((await lines.next()).value);
          if (message.id === 1) return message.result;
        }
      };
      await request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "editor", version: "1" } });
      return async (name, args) => JSON.parse((await request("tools/call", { name, arguments: args })).content[0].text);
    },
  };
}
