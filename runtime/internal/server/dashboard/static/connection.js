// The connection test. It makes the requests that an MCP client would, one stage at a time.
{
  const protocol = "2025-11-25";

  const send = async (path, options) => {
    const response = await fetch(path, { credentials: "omit", signal: AbortSignal.timeout(30000), ...options });
    return { status: response.status, body: await response.json().catch(() => ({})) };
  };

  const rpc = (key, agent, method, params) =>
    send("/mcp/server" + (agent ? "?agent=" + encodeURIComponent(agent) : ""), {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        Accept: "application/json, text/event-stream",
        "MCP-Protocol-Version": protocol,
        ...(key && { Authorization: "Bearer " + key }),
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
    });

  const assert = (passed, message) => {
    if (!passed) throw new Error(message);
  };

  const result = ({ status, body }) => {
    assert(body.result, `The answer was ${status}: ${body.message ?? body.error?.message ?? body.error ?? "not MCP"}.`);
    return body.result;
  };

  // Each stage returns a success message, or throws an error that says why it failed.
  const stages = (key, agent) => {
    let anonymous, handshake;
    return {
      async Gateway() {
        const { status } = await send("/health");
        assert(status === 200, `/health answered ${status}: the gateway does not reach the runtime.`);
        return "The instance answers.";
      },
      async Switch() {
        anonymous = await rpc("", "", "ping");
        assert(anonymous.status !== 404, "Public MCP is off. Set GOCLAW_MCP_PUBLIC_ENABLED=1 and restart.");
        return "Public MCP is on.";
      },
      Origin() {
        assert(anonymous.status !== 403, `This page is at ${location.origin}, which is not GOCLAW_PUBLIC_URL. Open it there, or correct the setting.`);
        return "This address may call the endpoint.";
      },
      async Key() {
        assert(/^[!-~]+$/.test(key), "That is not a key: it holds a space or another stray character.");
        const clientInfo = { name: "dewee-dashboard", version: "1" };
        handshake = await rpc(key, agent, "initialize", { protocolVersion: protocol, capabilities: {}, clientInfo });
        assert(handshake.status !== 401, "The key was refused: it is unknown, revoked or expired, or has no MCP scope. For a real key, a refused trace gives the reason.");
        if (handshake.status === 429 || handshake.status >= 500) result(handshake);
        return "The key is accepted.";
      },
      Agent() {
        assert(handshake.status !== 404, `The key's workspace has no agent "${agent || "default"}", or it is archived.`);
        return `Using "${agent || "default"}".`;
      },
      Handshake: () => `Speaking MCP ${result(handshake).protocolVersion}.`,
      async Tools() {
        return result(await rpc(key, agent, "tools/list")).tools.map((tool) => tool.name).join(", ");
      },
      async Call() {
        const called = result(await rpc(key, agent, "tools/call", { name: "memory_search", arguments: { query: "connection test" } }));
        assert(!called.isError, called.content[0]?.text);
        return "memory_search answered, and left a trace.";
      },
    };
  };

  const run = async (list, key, agent) => {
    for (const [name, stage] of Object.entries(stages(key, agent))) {
      const row = list.appendChild(element("li"));
      try {
        row.append(element("b", {}, name), element("span", {}, await stage()));
        row.className = "passed";
      } catch (failure) {
        row.append(element("b", {}, name + " failed"), element("span", {}, failure.message));
        row.className = "failed";
        return;
      }
    }
    list.append(element("li", { className: "verdict" }, "The connection works."));
  };

  for (const form of document.querySelectorAll("[data-connection-test]")) {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (form.ariaBusy) return;
      const list = form.querySelector(".stages");
      const typed = (selector) => form.querySelector(selector)?.value.trim();
      list.replaceChildren();
      list.hidden = false;
      form.ariaBusy = "true";
      await run(list, typed("[data-key]").replace(/^Bearer\s+/i, ""), typed("[data-agent]"));
      form.ariaBusy = null;
    });
  }
}
