from types import SimpleNamespace

from benchmarks import corpora, fetch


def test_fetched_posts_are_laid_out_as_the_benchmarks_read_them(tmp_path, monkeypatch, capsys):
    def posts(subset, remove):
        texts = ["The rocket x1 launch", "Rocket rocket, engine"] * {"train": 5, "test": 1}[subset]
        return SimpleNamespace(data=texts, target=[0] * len(texts), target_names=["sci.space"])

    monkeypatch.setattr(fetch, "fetch_20newsgroups", posts)
    monkeypatch.setenv("FASTGIBBS_DATA", str(tmp_path))
    fetch.main()
    assert corpora.post_vocabulary() == ["engine", "launch", "rocket"]
    assert corpora.train_and_test("20news")[1].toarray().tolist() == [[0, 1, 1], [1, 0, 2]]
    assert corpora.posts("split") == ["train"] * 10 + ["test"] * 2
    listing = capsys.readouterr().out
    assert "topics/20news" not in listing
    assert "from: https://github.com/cran/lda" in listing


def test_the_manual_names_the_files_that_the_benchmarks_have(data_folder):
    assert not list(fetch.missing(corpora.data_folder()))
