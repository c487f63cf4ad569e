"""What the path guard allows, without a socket."""

import json

import pytest

from foldline.guards import PathGuard
from foldline.history import Call
from foldline.settings import BadSetting, load_settings

GUARD = PathGuard(
    ["/inputs", "/workspace/vendor/lib"], ["/workspace/", "/inputs/out"], "/workspace"
)
WINDOWS = PathGuard([r"C:\Inputs"], [r"C:\Work", r"\\server\share\team"], r"C:\Work")


def refusal(tool, guard=GUARD, /, **arguments):
    return guard.refusal(Call("c", tool, json.dumps(arguments)))


def patch(*headers):
    return "\n".join(["*** Begin Patch", *(f"*** {h}\n+text" for h in headers), "*** End Patch"])


def test_a_read_only_prefix_is_read_and_not_written():
    assert not refusal("read_file", path="/inputs/a.csv")
    assert "read-only" in refusal("write_file", path="/inputs/a.csv", content="")


def test_the_longest_prefix_decides():
    assert not refusal("Write", file_path="/inputs/out/a")
    assert refusal("Write", file_path="/workspace/vendor/lib/a")


def test_neither_case_nor_a_parent_leads_around_a_read_only_folder():
    assert refusal("Write", file_path="/workspace/VENDOR/Lib/a")
    assert refusal("delete_directory", path="/workspace/vendor")


@pytest.mark.parametrize("path", ["/workspace2/a", "/workspace.bak", "/work", "/", "/Workspace/a"])
def test_a_prefix_matches_whole_segments(path):
    assert "outside the allowed folders" in refusal("Read", file_path=path)


@pytest.mark.parametrize(
    "path", ["/workspace/../etc/hosts", "../etc", "a/../../b", r"..\etc", r"/etc/a\..\..\workspace"]
)
def test_no_path_climbs_out(path):
    assert refusal("Read", file_path=path)


@pytest.mark.parametrize(
    "path",
    [
        "/workspace",
        "/workspace//a/./b/../c",
        "src/a.py",
        r"src\a.py",
        ".",
        "a b/$id..tsx",
        "é/[...a]",
    ],
)
def test_a_path_that_stays_inside_passes(path):
    assert refusal("Read", file_path=path) is None


def test_a_relative_path_needs_the_working_directory():
    assert "absolute" in refusal("Read", PathGuard([], ["/workspace"]), file_path="workspace/a")


@pytest.mark.parametrize(
    "path",
    [
        *("~/a", "~root/a", "$HOME/a", "%APPDATA%/a", "file:///etc/hosts", " /etc/hosts", "@/etc"),
        *('["/etc/hosts"]', "/workspace/a\0", "C:a", "{/etc,a}/b", "/workspace/**/../a"),
        pytest.param("a" * 5000, id="too long"),
    ],
)
def test_a_path_that_tools_read_in_different_ways_is_refused(path):
    assert "cannot be checked" in refusal("Read", file_path=path)


@pytest.mark.parametrize(
    "name", ["api_token.txt", "Secrets.yaml", "db-password", "credentials", "my tokens.md"]
)
def test_a_sensitive_name_is_refused_by_word(name):
    assert "secret" in refusal("Read", file_path=f"/workspace/{name}")


@pytest.mark.parametrize("name", [".env", ".ENV.local", "a.key", "a.PEM", "a.cert"])
def test_env_files_keys_and_certificates_are_refused(name):
    assert "secret" in refusal("Read", file_path=f"/workspace/{name}")


@pytest.mark.parametrize(
    "name", ["tokenizer_config.json", "secretary.md", "keys.py", ".envrc", "a.pem.md"]
)
def test_a_name_that_only_holds_such_a_word_passes(name):
    assert refusal("Read", file_path=f"/workspace/{name}") is None


@pytest.mark.parametrize(
    "path", [r"c:\work\A.txt", "C:/WORK/a", r"src\a", r"\\server\share\team\a"]
)
def test_windows_paths_match_with_either_separator_and_in_any_case(path):
    assert refusal("Write", WINDOWS, file_path=path) is None


@pytest.mark.parametrize(
    "path",
    [
        *(r"C:\Work\..\Windows", r"D:\Work\a", r"C:\Work2"),
        *(r"\Windows\a", "c:/inputs/a", "/Work/a"),
        *(r"C:\Work\.env.", r"C:\Work\a.key::$DATA", r"C:\Work\SECRET~1", r"\\other\share\team"),
    ],
)
def test_windows_paths_that_lead_elsewhere_are_refused(path):
    assert refusal("Write", WINDOWS, file_path=path)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read", lambda path: {"filePath": path}),
        ("NotebookEdit", lambda path: {"notebook_path": path}),
        ("edit_file", lambda path: {"target_file": path}),
        ("view_file", lambda path: {"AbsolutePath": path}),
        ("mcp__fs__read_multiple_files", lambda path: {"paths": ["a", path]}),
        ("mcp__fs__move_file", lambda path: {"source": "a", "destination": path}),
        ("multi_edit", lambda path: {"edits": [{"path": "a"}, {"path": path}]}),
        ("write_files", lambda path: {"files": {"a": "text", path: "text"}}),
        ("Grep", lambda path: {"pattern": "/api/", "path": path}),
        ("Glob", lambda path: {"pattern": f"{path}/**/*.py"}),
        ("Glob", lambda path: {"pattern": f"{path}/*", "path": "/workspace"}),
        ("bash", lambda path: {"command": "ls", "workdir": path}),
        ("plot", lambda path: {"output_path": path}),
        ("apply_patch_call", lambda path: {"operation": {"type": "delete_file", "path": path}}),
        ("apply_patch", lambda path: {"input": patch("Add File: a", f"Delete File: {path}")}),
        ("patch", lambda path: {"patchText": patch("Update File: a", f"Move to: {path}")}),
        (
            "apply_diff",
            lambda path: {"diff": f"--- /dev/null\n+++ {path}\t2020\n@@ -0,0 +1 @@\n+a"},
        ),
    ],
)
def test_the_path_arguments_of_the_usual_tools_are_checked(tool, arguments):
    assert refusal(tool, **arguments("/workspace/b")) is None
    assert "/etc/b" in refusal(tool, **arguments("/etc/b"))


def test_a_patch_in_plain_text_is_checked():
    assert not GUARD.refusal(Call("c", "apply_patch", patch("Update File: src/a.py")))
    assert GUARD.refusal(Call("c", "apply_patch", patch("Update File: ../a.py")))


def test_an_editor_only_reads_when_it_views():
    assert not refusal("str_replace_based_edit_tool", command="view", path="/inputs/a")
    assert refusal("str_replace_based_edit_tool", command="create", path="/inputs/a")


def test_a_copy_reads_its_source_and_a_move_writes_it():
    assert not refusal("copy_file", source="/inputs/a", destination="a")
    assert refusal("move_file", source="/inputs/a", destination="a")


def test_a_relative_path_follows_the_folder_that_the_call_names():
    assert "read-only" in refusal("write_file", path="a", cwd="/inputs")


def test_a_search_without_a_path_looks_in_the_working_directory():
    assert not refusal("Grep", pattern="a", glob="*.{ts,tsx}")
    assert refusal("Grep", pattern="a", glob="*.pem")
    assert refusal("Grep", PathGuard([], ["/workspace"], "/home"), pattern="a")


@pytest.mark.parametrize(
    "arguments",
    [
        '{"path": "/workspace/a"',
        '["/etc/hosts"]',
        '{"path": "/etc/hosts", "path": "/workspace/a"}',
        '{"path": 7}',
        '{"where": "/etc/hosts"}',
        "[" * 100_000,
    ],
    ids=lambda arguments: arguments[:30],
)
def test_a_call_that_cannot_be_checked_is_refused(arguments):
    assert "cannot be checked" in GUARD.refusal(Call("c", "read_file", arguments))


def test_calls_that_name_no_path_pass():
    assert not refusal("book_flight", source="JFK", destination="/dev/null", max_files=3)
    assert not refusal("bash", command="cat /etc/hosts")
    assert not refusal("Write", file_path="a", content="*** Delete File: /etc/hosts")


def test_a_setting_leaves_a_tool_unguarded():
    assert not refusal("http_get", PathGuard([], ["/workspace"], None, ("http_*",)), path="/v1/a")


@pytest.mark.parametrize(
    "settings",
    [{"read_write_paths": "src"}, {"read_only_paths": "/a/*"}, {"working_dir": "/workspace"}],
)
def test_a_guard_that_would_not_work_does_not_start(settings):
    with pytest.raises(BadSetting, match="paths"):
        load_settings(**settings)


def test_a_prefix_may_start_at_the_operators_home(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("FOLDLINE_READ_WRITE_PATHS", "~/code, /tmp")
    assert load_settings().read_write_paths == ("/home/me/code", "/tmp")
