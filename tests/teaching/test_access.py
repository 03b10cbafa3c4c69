import pytest

from unlearn_core.errors import InputError
from unlearn_core.store.home import Store
from unlearn_core.teaching.classroom.access import CODE_VARIABLE, LECTURER_VARIABLE, OWNER, Codes, Door, is_loopback
from unlearn_core.ui import gate

CODES = Codes("lecturer-only", "room-code")


def test_a_code_gives_a_pass_that_outlasts_a_restart_and_cannot_be_altered(store, tmp_path):
    door = Door(CODES, store)
    first, second, own = (door.knock(code, "a") for code in ("room-code", " Room Code ", "lecturer-only"))
    again = Door(CODES, store)
    assert again.holder_of(own) == OWNER
    assert again.holder_of(first).is_visitor
    assert again.holder_of(first) != again.holder_of(second)
    for forged in ("", ".", "owner-", first.replace("visitor", "owner"), f"{first}0", "é.é"):
        assert again.holder_of(forged) is None
    assert Door(Codes("lecturer-only", "next-week"), store).holder_of(first) is None
    assert Door(CODES, Store(tmp_path / "other")).holder_of(first) is None


def test_wrong_guesses_are_slowed_for_their_address_alone(store):
    now = [0.0]
    door, looked_at = Door(CODES, store, lambda: now[0]), 0
    while now[0] < 3600:
        with pytest.raises(InputError) as refusal:
            door.knock("guess", "a")
        looked_at += "not the code" in str(refusal.value)
        now[0] += 0.5
    assert looked_at == 125  # three at once, after 2, 4, 8 and 16 seconds, and then every 30
    with pytest.raises(InputError, match="Try again in"):
        door.knock("room-code", "a")
    assert door.holder_of(door.knock("room-code", "b"))
    now[0] += 30
    assert door.holder_of(door.knock("room-code", "a"))


def test_codes_are_random_unless_given(monkeypatch):
    first, second = Codes.chosen(classroom=True), Codes.chosen(classroom=True)
    assert len({first.owner, first.visitor, second.owner, second.visitor}) == 4
    monkeypatch.setenv(CODE_VARIABLE, "our own code")
    assert Codes.chosen(classroom=True).visitor == Codes.chosen(classroom=False).owner == "our own code"
    monkeypatch.setenv(LECTURER_VARIABLE, "Our-Own-Code")
    with pytest.raises(InputError, match="is the same as"):
        Codes.chosen(classroom=True)
    monkeypatch.setenv(CODE_VARIABLE, "1-2-3-4-5")
    with pytest.raises(InputError, match="8 characters or more"):
        Codes.chosen(classroom=False)


@pytest.mark.parametrize(
    "address", ["0.0.0.0", "::", "192.0.2.7", "lab.example", "", None, "127.0.0.1", "::1", "localhost"]
)
def test_any_address_beyond_loopback_needs_a_code(address, monkeypatch, capsys):
    """Nothing is bound here."""
    monkeypatch.setattr(gate, "_doors", [])
    door = gate.door_for(address)
    assert (door is None) == is_loopback(address) == (address in ("127.0.0.1", "::1", "localhost"))
    assert door is None or door.codes.owner in capsys.readouterr().out


def test_signing_out_ends_a_visitors_pass_and_all_of_the_lecturers_also_after_a_restart(store):
    door = Door(CODES, store)
    leaving, staying, one_tab, other_tab = (door.knock(code, "a") for code in ["room-code"] * 2 + ["lecturer-only"] * 2)
    door.sign_out(door.holder_of(leaving))
    door.sign_out(door.holder_of(one_tab))
    anew = door.knock("lecturer-only", "a")
    for each in (door, Door(CODES, store)):
        assert [bool(each.holder_of(it)) for it in (leaving, staying, one_tab, other_tab, anew)] == [0, 1, 0, 0, 1]
