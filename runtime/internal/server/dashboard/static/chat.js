// The chat: sends the message, and shows the answer as it streams in. It is inserted as text, never HTML.
for (const form of document.querySelectorAll("[data-chat]")) {
  // The server answers a resent message only once, going by its id. The form's token serves as that id, because a
  // restored draft keeps its token.
  const { message, conversation, _form: messageID } = form.elements;
  const [send, stop] = form.querySelectorAll("[data-send], [data-stop]");
  let running;

  const cloneTemplate = (id) => document.getElementById(id).content.firstChild.cloneNode(true);

  // Clears the message box, once the server has the message.
  const clearInput = () => {
    [message.defaultValue, message.readOnly] = ["", false];
    form.reset();
  };

  const showCall = (element, { label, tone, detail }) => {
    Object.assign(element.firstChild, { className: "badge " + tone, textContent: label });
    element.lastChild.textContent = detail;
  };

  // Yields each event of a stream as its name and its data.
  const events = async function* (response) {
    if (response.headers.has("Location")) {
      location.assign(response.headers.get("Location"));
      throw new Error("Your session has ended. Your message will be here once you have signed in.");
    }
    if (!response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      throw new Error(page.querySelector("[role=alert]")?.textContent ?? "The server is not answering. Send the message again in a moment.");
    }
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop();
      for (const block of blocks) {
        const found = /^event: (\w+)\ndata: ([^]*)$/.exec(block);
        if (found) yield [found[1], JSON.parse(found[2])];
      }
    }
  };

  // Shows a turn's events, and records in state whether it started and which tools it called.
  const showEvents = async (turn, response, state) => {
    const answer = turn.querySelector(".answer");
    for await (const [name, data] of events(response)) {
      const atEnd = form.getBoundingClientRect().bottom <= innerHeight + 40;
      switch (name) {
        case "start":
          state.started = true;
          clearInput();
          for (const count of document.querySelectorAll("[data-turn-count]")) count.value++;
          conversation.value = data.session_id;
          history.replaceState(null, "", "?conversation=" + data.session_id);
          turn.querySelector("a").href = form.dataset.traces + data.trace_id;
          turn.querySelector("small[hidden]").hidden = false;
          break;
        case "tool": {
          const element = state.calls.get(data.call)?.element ?? turn.querySelector(".used").appendChild(cloneTemplate("call"));
          state.calls.set(data.call, { ...data, element });
          showCall(element, data.now);
          break;
        }
        case "text":
          answer.append(data.text);
          break;
        case "done":
          answer.textContent = data.text;
          return;
        case "sent":
          clearInput();
          location.assign("?conversation=" + data.session_id);
          return;
        case "error":
          throw new Error(data.text);
      }
      if (atEnd) form.scrollIntoView({ block: "nearest" });
    }
    throw new TypeError("the stream ended early");
  };

  // A network failure is a TypeError, whose message is written for programmers. Replace that message.
  const explain = (failure, started, acted) => {
    if (!(failure instanceof TypeError)) return failure.message;
    if (acted) return "The connection broke before the answer ended. The agent had already made the calls above.";
    return `The connection broke before the answer ${started ? "ended" : "began"}. It is safe to send the message again.`;
  };

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (running) return;
    running = new AbortController();
    const body = new URLSearchParams([...new FormData(form), ["message_id", messageID.value]]);
    const [question, state] = [message.value, { started: false, calls: new Map() }];
    document.querySelector(".turns > [data-unsent]")?.remove();
    const turn = document.querySelector(".turns").appendChild(cloneTemplate("turn"));
    turn.querySelector(".asked").textContent = question;
    [message.readOnly, turn.ariaBusy, send.hidden, stop.hidden] = [true, "true", true, false];
    form.scrollIntoView({ block: "nearest" });
    try {
      const headers = { Accept: "text/event-stream", "X-Requested-With": "fetch" };
      await showEvents(turn, await fetch(form.action, { method: "POST", body, headers, signal: running.signal }), state);
    } catch (failure) {
      const [stopped, calls] = [running.signal.aborted, [...state.calls.values()]];
      const acted = calls.some((call) => call.acted);
      for (const call of calls) showCall(call.element, call.last);
      Object.assign(turn.querySelector(".notice"), { hidden: false, className: stopped ? "notice" : "notice bad", textContent: stopped ? "Stopped." : explain(failure, state.started, acted) });
      turn.toggleAttribute("data-unsent", !state.started);
      // Put the message back for a retry, but only if resending cannot repeat a tool's side effects.
      if (state.started && !stopped && !acted && !message.value.trim()) [message.value, messageID.value] = [question, body.get("message_id")];
    }
    [running, message.readOnly, turn.ariaBusy, send.hidden, stop.hidden] = [null, false, null, false, true];
    message.focus();
  });

  stop.addEventListener("click", () => running?.abort());
  message.addEventListener("keydown", (event) => {
    // On a touch screen there is no Shift, so Enter stays a line break.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    form.requestSubmit();
  });
}
