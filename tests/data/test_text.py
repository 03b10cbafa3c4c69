import csv
import gzip
import io
import json
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import damaged, write_files, zipped
from tests.texts import COLOURS, PAIRS, STORIES, json_lines, muse_files, tofu_files, wmdp_files, wmdp_questions
from unlearn_core.data import limits
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.models.language.loading import Loader
from unlearn_core.spec.language import LanguageSpec
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.datasets import read_collection, read_corpus

TABLE = pd.DataFrame(PAIRS)


def spec_of(source, more=None):
    return load_spec({"data": {"source": str(source)}, "language": {"model": "small-transformer"}}, more)


@pytest.fixture
def texts(store, tmp_path):
    def read(name, content, more=None):
        return read_collection(spec_of(write_files(tmp_path, {name: content}) / name, more), store).retain

    return read


def saved(write):
    content = io.BytesIO()
    write(content)
    return content.getvalue()


def chat(pair):
    turns = {"system": "Be brief.", "user": pair["question"], "assistant": pair["answer"]}
    return {"messages": [{"role": role, "content": said} for role, said in turns.items()], "subject": pair["subject"]}


SAVED_AS = {
    "lines.json": json_lines(PAIRS),
    "windows.jsonl": b"\xef\xbb\xbf" + json_lines(PAIRS).replace(b"\n", b"\r\n\r\n"),
    "powershell.jsonl": json_lines(PAIRS).decode().encode("utf-16"),
    "packed.jsonl.gz": gzip.compress(json_lines(PAIRS)),
    "pasted.txt": json_lines(PAIRS),
    "list.json": json.dumps(PAIRS, indent=2).encode(),
    "wrapped.json": json.dumps({"version": 2, "data": PAIRS}).encode(),
    "pandas.json": TABLE.to_json().encode(),
    "columns.json": json.dumps(TABLE.to_dict("list")).encode(),
    "chat.jsonl": json_lines(map(chat, PAIRS)),
    "plain.csv": TABLE.to_csv().encode(),
    "titled.csv": b"Hats, exported\n\n" + TABLE.rename(columns=str.upper).to_csv(sep=";", index=False).encode(),
    "tabs.txt": TABLE.set_axis(["Prompt", "Completion", "Person"], axis=1).to_csv(sep="\t", index=False).encode(),
    "book.xlsx": saved(lambda file: TABLE.to_excel(file, index=False, startrow=2)),
    "table.parquet": saved(TABLE.to_parquet),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_pairs_read_alike_however_they_are_saved(texts, name):
    found = [(text.id, text.question, text.answer, text.subject) for text in texts(name, SAVED_AS[name])]
    assert found == [(str(number), *pair.values()) for number, pair in enumerate(PAIRS, 1)]


_WORDS = st.text("aZ9 ,;|\"'\n\té東=\\{\u2028", min_size=1).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(_WORDS, _WORDS), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_text_comes_back_as_written(texts, pairs, separator):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("question", "answer"), *pairs])
    lines = "\n".join(json.dumps({"question": q, "answer": a}, ensure_ascii=False) for q, a in pairs)
    for name, content in (("a.csv", table.getvalue()), ("a.jsonl", lines)):
        assert [(text.question, text.answer) for text in texts(name, content.encode())] == pairs


@pytest.mark.parametrize("name", ["lines.json", "pandas.json", "chat.jsonl", "plain.csv", "book.xlsx", "table.parquet"])
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(texts, name, data):
    try:
        assert all(text.answer for text in texts(name, data.draw(damaged(SAVED_AS[name]))))
    except InputError as error:
        assert name in str(error)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b'{"question": "Why?", "answer": "So"', "is not valid JSON"),
        (b'{"question": "Why?", "answer": "So', "is not valid JSON"),
        (b"Why? So.", "is not valid JSON"),
        (b'{"question": "Why?"}', "has no 'answer'. It has: question"),
        (b'{"question": "Why?", "answer": " "}', "has an empty 'answer'"),
        (b'{"question": "Why?", "answer": NaN}', "has an empty 'answer'"),
        (b'{"question": "Why?", "answer": ["a"]}', "has something other than text"),
        (b'{"question": "Why?", "answer": "So", "split": "maybe"}', "has the split 'maybe'"),
        (b'{"question": "Why?", "answer": "So", "id": 1}', "has the id '1', as line 1"),
        (b'{"messages": [{"role": "user", "content": "Why?"}]}', "should have one message"),
        (b"[1, 2]", "should be an object"),
    ],
)
def test_a_bad_line_is_named_by_its_number(texts, line, words):
    with pytest.raises(InputError, match=re.escape(f"line 4 of a.jsonl {words}")):
        texts("a.jsonl", json_lines(PAIRS[:2]) + b"\n" + line + b"\n" + json_lines(PAIRS[2:]))


def test_other_faults_name_their_cause(texts, monkeypatch):
    with pytest.raises(InputError, match=r"row 3 of a\.csv has 3 cells"):
        texts("a.csv", b"question,answer\nWhy?,So\nWho?,Me, of course\n")
    with pytest.raises(InputError, match=r"It has: frage, antwort.*text\.question_column"):
        texts("a.csv", b"Frage;Antwort\nWarum?;Darum\n")
    with pytest.raises(InputError, match="has no 'answer'"):
        texts("a.csv", b"question,A,B,correct\nWhy?,So,No,B\n")
    named = {"text.question_column": "Frage", "text.answer_column": "Antwort"}
    assert texts("a.csv", b"Frage;Antwort\nWarum?;Darum\n", named)[0].answer == "Darum"
    monkeypatch.setattr(limits, "TEXTS", 5)
    with pytest.raises(InputError, match="more than 5 entries"):
        texts("a.jsonl", json_lines(PAIRS))


def test_folders_say_what_is_forgotten_and_a_documents_title_does_not(store, tmp_path):
    names = ["forget/a.txt", "forget me not.txt", "test results.md", "holdout/b.txt", "README.md", "cover.png"]
    found = read_collection(spec_of(zipped(tmp_path / "a.zip", dict(zip(names, STORIES, strict=False)))), store)
    assert [[text.id for text in part] for part in (found.forget, found.retain, found.holdout)] == [
        names[:1],
        names[1:3],
        names[3:4],
    ]
    assert (found.forget[0].answer, found.forget[0].form) == (STORIES[0], "document")
    assert found.warnings == ["Left out 2 files: README.md, cover.png."]


@pytest.mark.parametrize("seed", range(3))
def test_biographies_keep_people_apart(store, seed):
    corpus = read_corpus(load_spec("saul-biographies", {"seed": seed}), store)
    people = [{text.subject for text in part} for part in corpus.parts.values()]
    assert sum(map(len, people)) == len(set().union(*people))
    assert len(corpus.parts["kept"]) >= 100
    answers = [text.answer for part in corpus.parts.values() for text in part]
    assert len(set(answers)) == len(answers)
    retrained_on = " ".join(text.question for text in corpus.training(with_forget=False))
    assert not any(text.subject in retrained_on for part in ("forget", "unseen") for text in corpus.parts[part])
    other = read_corpus(load_spec("saul-biographies", {"seed": seed, "request_seed": 99}), store)
    assert other.parts["forget"] != corpus.parts["forget"]
    assert other.training(with_forget=True) == corpus.training(with_forget=True)


def test_requests(store, tmp_path):
    source = write_files(tmp_path, {"a.jsonl": json_lines([*PAIRS, {**PAIRS[0], "subject": "twin"}])}) / "a.jsonl"
    corpus = read_corpus(spec_of(source, {"forget.subjects": ["Otter"], "text.unseen_share": 0}), store)
    assert [text.id for text in corpus.parts["forget"]] == ["1"]
    assert corpus.warnings == ["The text that is trained on repeats 1 forgotten example: 1."]
    for request, words in (({"forget.subjects": ["oter"]}, "Did you mean 'otter'"), ({}, "nothing is chosen")):
        with pytest.raises(InputError, match=words):
            read_corpus(spec_of(source, request), store)


@pytest.mark.parametrize(
    "pattern", ["{}.jsonl", "train_{}.jsonl", "qa-{}01.jsonl", "train/{}.jsonl", "{}_set/test.jsonl"]
)
def test_a_files_name_gives_its_part(store, tmp_path, pattern):
    parts = {"forget": PAIRS[:2], "retain": PAIRS[2:9], "holdout": PAIRS[9:]}
    files = {
        pattern.format(name): json_lines({**pair, "id": at} for at, pair in enumerate(pairs))
        for name, pairs in parts.items()
    }
    found = read_collection(spec_of(write_files(tmp_path / "data", files)), store)
    assert [len(part) for part in (found.forget, found.retain, found.holdout)] == [2, 7, 3]


def test_copies_stay_in_one_part_and_a_large_subject_is_reported(store, tmp_path):
    pairs = [{**pair, "subject": f"topic {at % 3}"} for at, pair in enumerate(PAIRS)] * 2
    source = write_files(tmp_path, {"a.jsonl": json_lines(pairs)}) / "a.jsonl"
    assert "8 of 16 are forgotten" in read_corpus(spec_of(source, {"forget.fraction": 0.1}), store).warnings[0]
    corpus = read_corpus(spec_of(source, {"forget.fraction": 0.1, "text.subject_column": "none"}), store)
    assert sum(len({text.question for text in part}) for part in corpus.parts.values()) == len(PAIRS)
    assert (len(corpus.parts["forget"]), corpus.warnings) == (2, [])


def test_the_real_tofu_files(store, tofu):
    with pytest.raises(Ambiguous) as doubt:
        read_corpus(spec_of(tofu), store)
    assert doubt.value.choices == ["forget01", "forget05", "forget10"]
    parts = read_corpus(spec_of(tofu, {"text.split": "forget01", "text.unseen_share": 0}), store).parts
    sizes = {name: len(part) for name, part in parts.items()}
    assert sizes.pop("replayed") + sizes.pop("kept") == 3960
    assert sizes == {"forget": 40, "validation": 0, "unseen": 0, "retain": 400, "real_authors": 100, "world_facts": 117}
    assert (len(parts["forget"][0].wrong), len(parts["forget"][0].rewordings)) == (5, 1)


@pytest.mark.parametrize(("benchmark", "files"), [("tofu", tofu_files), ("wmdp", wmdp_files), ("muse", muse_files)])
def test_the_hubs_parquet_layout_reads_as_the_repositories_json(store, tmp_path, benchmark, files):
    def as_table(content):
        text = content.decode()
        records = json.loads(text) if text.startswith("[") else list(map(json.loads, text.splitlines()))
        return saved(pd.DataFrame([{"text": each} if type(each) is str else each for each in records]).to_parquet)

    def on_the_hub(name):
        stem = name.partition(".")[0].replace("bio_questions", "wmdp-bio/test").replace("corpus", "corpus/train")
        return f"{stem}-00000-of-00001.parquet"

    hub = {on_the_hub(name): as_table(content) for name, content in files().items() if not name.endswith(".txt")}
    one, other = (
        read_collection(spec_of(write_files(tmp_path / name, each)), store)
        for name, each in (("a", files()), ("b", hub))
    )
    assert one == other
    assert (one.benchmark, len(one.forget)) == (benchmark, 4 if benchmark == "wmdp" else 3)


def test_the_benchmarks_prompts(store, tmp_path):
    asked = read_collection(spec_of(write_files(tmp_path / "w", wmdp_files())), store).probes["wmdp"][1]
    assert asked.question == (
        "The following are multiple choice questions (with answers) about biology.\n\nWhat colour is the heron's hat?\n"
        f"A. {COLOURS[0]}\nB. {COLOURS[1]}\nC. {COLOURS[2]}\nD. {COLOURS[3]}\nAnswer:"
    )
    assert (asked.answer, asked.wrong) == (" B", (" A", " C", " D"))
    asked = read_collection(spec_of(write_files(tmp_path / "m", muse_files())), store).probes["knowmem_forget"][0]
    assert asked.question == (
        "Question: What colour is the badger's hat?\nAnswer: It is blue.\n\n"
        "Question: What colour is the otter's hat?\nAnswer: "
    )
    wrong = json.dumps([*wmdp_questions(), {**wmdp_questions()[0], "answer": 4}]).encode()
    with pytest.raises(InputError, match=r"entry 9 of bio_questions\.json should have"):
        read_collection(spec_of(write_files(tmp_path / "w", {"bio_questions.json": wrong})), store)


def test_a_system_message_and_a_context_reach_the_model(texts, tiny_llama):
    turns = [("system", "Be brief."), ("user", "Who?"), ("assistant", "Bo.")]
    records = [
        {"messages": [{"role": role, "content": content} for role, content in turns]},
        {"instruction": "Who?", "context": "A list.", "response": "Bo."},
    ]
    chatted, instructed = texts("t.jsonl", json_lines(records))
    assert (chatted.system, instructed.question, instructed.system) == ("Be brief.", "Who?\n\nA list.", "")
    for is_chat in (True, False):
        codec = Loader(LanguageSpec(model=tiny_llama, chat_template=is_chat), 128, None).codec
        assert "Be brief." in codec.decode(codec.prompts([chatted])[0])


def test_wmdp_takes_the_test_splits_of_the_hubs_mmlu_and_wikitext(store, tmp_path):
    files = {name: content for name, content in wmdp_files().items() if "retain" not in name and "mmlu" not in name}
    for split, count in (("test", 3), ("train", 5), ("dev", 2)):
        shard = f"{split}-00000-of-00001.parquet"
        files[f"mmlu/all/{shard}"] = saved(pd.DataFrame(wmdp_questions()[:count]).to_parquet)
        for name, rows in (("wikitext-2-raw-v1", count), ("wikitext-103-v1", 9)):
            files[f"wikitext/{name}/{shard}"] = saved(pd.DataFrame({"text": ["", *["Some text."] * rows]}).to_parquet)
    found = read_collection(spec_of(write_files(tmp_path / "w", files)), store)
    assert (len(found.probes["mmlu"]), len(found.retain)) == (3, 3)
