"""Finding runs by name, and deleting them."""

from sqlalchemy import func, select

from tests.helpers.agents import Held
from tests.helpers.project import FILES, cases, echo, ended, profile
from tests.helpers.waiting import until
from vigilo.store.engine import tables
from vigilo.store.engine.database import Store


def row_counts(project):
    with Store(project.database_url) as store, store.reading() as db:
        counts = {
            each.name: db.scalar(select(func.count()).select_from(each)) for each in tables.metadata.tables.values()
        }
    return {name: count for name, count in counts.items() if count and name != "store_identity"}


def test_a_run_is_named_by_id_prefix_label_or_latest(project, serve, database_url):
    project.write(profile(serve(echo).url), cases(1))
    first, second, third = (project.test("--json", *label).json["run_id"] for label in [("--label", "main")] * 2 + [()])

    names = (first, first[:8].upper(), "main", "latest")
    assert [project.status(name)["run_id"] for name in names] == [first, first, second, third]
    assert [run["run_id"] for run in project.vigilo("run", "list", "--json").json["runs"]] == [third, second, first]
    for unknown in ("nothing", "%", "_", "", "\0", "\udcff"):
        outcome = project.vigilo("run", "status", unknown)
        assert (outcome.code, "no stored run matches" in outcome.err) == (2, True)
    assert project.vigilo("run", "results", "latest", "--case", "\0").code == 2


def test_a_prefix_of_several_ids_is_refused(project, serve):
    project.write(profile(serve(echo).url), cases(1))
    starts = []
    while len(set(starts)) == len(starts):
        starts.append(project.test("--json").json["run_id"][0])

    outcome = project.vigilo("run", "delete", starts[-1])

    assert (outcome.code, "several run ids" in outcome.err) == (2, True)


def test_reading_creates_no_store(project):
    assert project.vigilo("run", "list", "--json").json == {"runs": []}
    assert project.vigilo("run", "status", "latest").code == 2
    assert list(project.folder.iterdir()) == []


def test_delete_removes_only_what_no_other_run_uses(project, serve, database_url):
    project.write(profile(serve(echo).url), cases(7))
    project.test("--label", "kept")
    alone, executions = row_counts(project), project.executions()
    project.write(listed=cases(9))
    project.test("--label", "doomed", "--baseline", "kept")
    project.vigilo("run", "retry", "doomed", "--label", "derived")

    assert project.vigilo("run", "delete", "doomed").code == 0
    assert project.vigilo("run", "retry", "derived", "--label", "derived").code == 0
    assert [project.vigilo("run", "delete", "derived").code for _ in range(2)] == [0, 0]
    assert (row_counts(project), project.executions()) == (alone, executions)

    project.vigilo("run", "delete", "kept")
    assert row_counts(project) == {}


def test_an_unfinished_run_is_not_deleted(project, serve):
    agent = Held()
    project.write(profile(serve(agent).url), cases(1))
    run = project.start("run", "test", *FILES)
    until(lambda: agent.waiting)

    refusal = project.vigilo("run", "delete", "latest")
    agent.release()

    assert (refusal.code, "vigilo run cancel" in refusal.err, ended(run).code) == (2, True, 0)
