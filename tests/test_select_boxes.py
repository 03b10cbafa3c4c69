import ast

from unlearn_core.paths import APP_ROOT


def test_every_select_box_has_a_key():
    """Without one, it starts afresh whenever its options or its first choice change, and drops what was chosen."""
    files = [*APP_ROOT.glob("pages/*.py"), *APP_ROOT.glob("unlearn_core/ui/*.py")]
    boxes = {
        f"{path.name}:{call.lineno}": len(call.args) > 4 or any(each.arg in ("key", None) for each in call.keywords)
        for path in files
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") in ("selectbox", "multiselect")
    }
    assert boxes
    assert [place for place, has_key in boxes.items() if not has_key] == []
