# dewee workflows run record-decision title="Use PostgreSQL" \
#   decision="New services keep their data in PostgreSQL." reason="One database to back up."
name: Record a decision
description: >-
  Adds a decision to shared memory, where every AI client finds it. An admin first
  sees it beside what memory already says on the subject, and approves or rejects it.

input:
  type: object
  required: [title, decision, reason]
  additionalProperties: false
  properties:
    title: {type: string, minLength: 3, maxLength: 80, description: A few words that name it.}
    decision: {type: string, minLength: 1, maxLength: 2000, description: What was decided.}
    reason: {type: string, minLength: 1, maxLength: 2000, description: Why.}

nodes:
  - id: start
    type: start

  - id: related
    type: tool
    tool: memory_search
    arguments:
      query: ${input.title}
      maxResults: 3
      minScore: 0.3

  - id: entry
    type: transform
    value:
      day: ${string(run.started_at).substring(0, 10)}
      # The title's words, in lower case and joined by hyphens.
      words: >-
        ${input.title.lowerAscii().split('').map(c, c.matches('[\\pL\\pM\\pN]') ? c : ' ').join()
        .split(' ').filter(word, word != '').join('-')}
      see_also: ${steps.related.results.map(r, '- ' + r.path + ', line ' + string(r.start_line)).join('\n')}

  - id: review
    type: approval
    role: admin
    allow_self: true
    message: |
      Record this decision?

      ${input.title}: ${input.decision}
      Why: ${input.reason}

      ${steps.related.count > 0 ? 'Check that it agrees with:\n' + steps.entry.see_also : 'Memory says nothing about this yet.'}

  - id: save
    type: tool
    tool: memory_write
    arguments:
      scope: shared
      # create never replaces a document. The end of the run's id gives a second
      # decision of the same name a path of its own.
      mode: create
      path: decisions/${steps.entry.day}-${steps.entry.words}-${run.id.substring(30)}.md
      content: |
        # ${input.title}

        ${input.decision}

        **Why:** ${input.reason}

        Approved by ${steps.review.by}. Proposed on ${steps.entry.day}${run.user != '' ? ' by ' + run.user : ''}.

  - id: recorded
    type: end
    output:
      recorded: true
      path: ${steps.save.path}

  - id: declined
    type: end
    output:
      recorded: false
      by: ${steps.review.by}
      comment: ${steps.review.comment}

edges:
  - {from: start, to: related}
  - {from: related, to: entry}
  - {from: entry, to: review}
  - {from: review, to: save, when: approved}
  - {from: review, to: declined, when: rejected}
  - {from: save, to: recorded}
