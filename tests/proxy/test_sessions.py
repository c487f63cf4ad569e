from tests.agent import every_dialect, every_wire
from tests.endpoint import Call, call, reply, say
from tests.runs import RECALL, TASK, folds, page, survey, surveyor


def texts(requests):
    return [[part.text for part in request.parts] for request in requests]


@every_wire
def test_a_run_five_windows_long_fits_and_is_folded_rarely(start, endpoint, dialect, stream):
    survey(surveyor(start(window=8000), dialect, stream=stream), endpoint, range(80))
    assert endpoint.invalid == endpoint.overflows == []
    assert all(TASK in request.orders for request in endpoint.requests)
    assert len({tuple(request.tools) for request in endpoint.requests}) == 1
    assert 4 <= folds(endpoint.requests) <= 16


@every_dialect
def test_two_replicas_taking_turns_send_what_one_would(start, endpoint, store, dialect):
    def run(key, proxies):
        agent, first = surveyor(proxies[0], dialect, key=key), len(endpoint.requests)
        for number in range(30):
            agent.url = proxies[number % len(proxies)].url
            if number % 7 == 3:
                endpoint.script(reply(calls=[Call(RECALL, {"search": "gate"}, f"r{number}")]))
            endpoint.script(reply(calls=[Call("survey", {"plot": number}, f"c{number}")]))
            agent.ask()
            agent.results(page(number))
        return texts(endpoint.requests[first:])

    one, other = start(window=6000, store=store), start(window=6000, store=store)
    assert run("sk-alone", [one]) == run("sk-shared", [one, other])


def test_a_retry_is_sent_as_the_same_bytes(start, endpoint):
    agent = surveyor(start(window=6000))
    for number in range(20):
        agent.post()
        survey(agent, endpoint, [number])
        assert endpoint.requests[-1].raw == endpoint.requests[-2].raw


def test_a_rewind_and_a_fork_each_extend_their_own_past(start, endpoint):
    agent = survey(surveyor(start(window=6000)), endpoint, range(12))
    branch = agent.fork()
    survey(agent, endpoint, range(12, 30))
    then = endpoint.requests[12]
    branch.ask()
    assert endpoint.requests[-1].raw == then.raw


def test_a_system_prompt_that_changes_every_turn_does_not_lose_the_plan(start, endpoint):
    proxy = start(window=6000)
    agent = surveyor(proxy)
    agent.history.insert(0, {})
    for number in range(30):
        agent.history[0] = {"role": "system", "content": f"It is minute {number}."}
        survey(agent, endpoint, [number])
        assert endpoint.requests[-1].orders[0] == f"It is minute {number}."
    reports = [proxy.report(number) for number in range(30)]
    assert len({report.session for report in reports}) == 1
    assert 1 <= sum(bool(report.checkpoints) for report in reports) <= 8


def test_a_reminder_that_the_agent_adds_and_takes_back_does_not_lose_the_plan(start, endpoint):
    proxy = start(window=6000)
    agent = survey(surveyor(proxy), endpoint, [0])
    for number in range(1, 30):
        agent.user(f"Reminder {number}.")
        place = len(agent.history) - 1
        survey(agent, endpoint, [number])
        del agent.history[place]
    assert 1 <= sum(bool(proxy.report(number).checkpoints) for number in range(30)) <= 8


def test_an_agent_that_alters_replies_keeps_its_plan(start, endpoint):
    agent = surveyor(start(window=6000))
    for number in range(30):
        endpoint.script(reply("Thinking aloud.", calls=[Call("survey", {"plot": number}, "c")]))
        agent.ask()
        agent.history[-1]["content"] = None
        agent.results(page(number))
    assert 1 <= folds(endpoint.requests) <= 8


@every_dialect
def test_samples_of_one_opening_do_not_inherit_each_others_hidden_rounds(start, endpoint, dialect):
    proxy = start()
    curious, plain = surveyor(proxy, dialect), surveyor(proxy, dialect)
    endpoint.script(call(RECALL, search="private thought"), say("First."), say("Second."))
    for agent in (curious, plain):
        agent.ask()
        agent.user("Go on.")
    plain.ask()
    assert "private thought" not in endpoint.requests[-1].text
    curious.ask()
    assert "private thought" in endpoint.requests[-1].text
    assert proxy.report(2).session != proxy.report(3).session


def hidden_round_survives(endpoint, agent, change):
    endpoint.script(call(RECALL, search="private thought"), say("First."))
    agent.ask()
    agent.user("Go on.")
    change(agent.headers)
    agent.ask()
    return "private thought" in endpoint.requests[-1].text


def rotate_key(headers):
    headers["authorization"] = "Bearer sk-rotated"


def test_another_key_is_another_tenant(start, endpoint):
    assert not hidden_round_survives(endpoint, surveyor(start()), rotate_key)


def test_with_the_tenant_set_a_key_may_rotate(start, endpoint):
    assert hidden_round_survives(endpoint, surveyor(start(tenant="us")), rotate_key)


def test_a_trusted_header_names_the_tenant_and_stays_with_foldline(start, endpoint):
    agent = surveyor(start(tenant_header="X-Team"), headers={"x-team": "red"})
    assert hidden_round_survives(endpoint, agent, rotate_key)
    assert "x-team" not in endpoint.requests[-1].headers


def test_a_session_header_keeps_a_session_apart_and_labels_its_log_line(start, endpoint):
    proxy = start()
    agent = surveyor(proxy, headers={"x-foldline-session": "monday"})
    assert not hidden_round_survives(
        endpoint, agent, lambda headers: headers.update({"x-foldline-session": "tuesday"})
    )
    assert "monday" in str(proxy.report(0))


def test_the_explicit_policy_folds_when_a_header_asks(start, endpoint):
    proxy = start(window=20_000, policy="explicit")
    agent = survey(surveyor(proxy), endpoint, range(28))
    assert folds(endpoint.requests) == 0
    agent.headers["x-foldline-checkpoint"] = "1"
    agent.ask()
    assert proxy.report(28).checkpoints == ["requested"]
    assert endpoint.requests[-1].tokens < endpoint.requests[-2].tokens * 0.7
