import shutil


def committed_files(repo):
    """Every path in every commit, those of experiments included."""
    return set(repo.run("git", "log", "--all", "-m", "--name-only", "--format=").split("\n"))


def experiments(repo):
    baseline = repo.json("exp", "show")[1]
    return {row["name"]: row["revs"][0]["data"] for row in baseline["experiments"]}


def test_params_metrics_and_plots_compare_runs(repo):
    table = repo.run("dvc", "metrics", "show")
    assert "detection_rate" in table and max(map(len, table.splitlines())) <= 110

    repo.set({"evaluate.threshold": 0.001, "data.val_split": "test"})
    repo.repro()
    changed = repo.json("params", "diff")["params.yaml"]
    assert changed["evaluate.threshold"]["new"] == 0.001 and len(changed) == 2
    table = repo.run("dvc", "metrics", "diff", "--all")
    assert "localized_rate" in table and max(map(len, table.splitlines())) <= 110

    for command, revisions in (("show", {"workspace"}), ("diff", {"workspace", "HEAD"})):
        plots = repo.json("plots", command)
        assert not plots.get("errors")
        for name in ("loss", "precision_recall", "thresholds", "confusion", "classes"):
            (plot,) = plots["data"][f"metrics/{name}.csv"]
            assert {row["rev"] for row in plot["content"]["data"]["values"]} == revisions


def test_experiments_run_in_place_in_a_copy_and_queued(repo):
    repo.run("dvc", "exp", "run", "-n", "here", "-S", "evaluate.threshold=1e-5")
    assert repo.json("status") == {}
    repo.run("git", "checkout", ".")

    # Without --force, DVC stops at the missing dependency before any stage can explain it.
    output = repo.run("dvc", "exp", "run", "--temp", "--force", check=False)
    assert "absolute path or `dvc add`" in output

    repo.run("dvc", "add", "data/photos")
    repo.run("dvc", "repro")
    repo.commit()
    repo.run("dvc", "exp", "run", "--temp", "-n", "copy", "-S", "model.anchors=[2,1/2]")
    repo.run("dvc", "exp", "run", "--queue", "-n", "queued", "-S", "evaluate.threshold=0.9")
    # The queued run has its own code, so breaking the checkout's must not matter.
    (repo.root / "yolo/evaluation/evaluate.py").write_text("raise SystemExit(1)")
    repo.run("dvc", "exp", "run", "--run-all")

    rows = experiments(repo)
    params = {name: row["params"]["params.yaml"]["data"] for name, row in rows.items()}
    assert params["copy"]["model"]["anchors"] == [2, "1/2"]
    assert params["queued"]["evaluate"]["threshold"] == 0.9
    for row in rows.values():
        assert "map" in row["metrics"]["metrics/detection.json"]["data"]
    assert "0.9" in repo.run("git", "show", "--format=", "--all", "--", "dvc.lock")
    assert not [name for name in committed_files(repo) if name.endswith((".png", ".jpg"))]


def test_photographs_that_git_would_take_are_refused(repo):
    shutil.copytree(repo.root / "data/photos", repo.root / "my photos")
    output = repo.run("dvc", "exp", "run", "-S", "data.source='my photos'", check=False)
    assert "neither tracks nor ignores" in output

    with (repo.root / ".gitignore").open("a") as ignored:
        ignored.write("/my photos/\n")
    repo.run("dvc", "exp", "run", "-S", "data.source='my photos'")
    assert not [name for name in committed_files(repo) if name.endswith((".png", ".jpg"))]
