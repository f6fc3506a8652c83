"""The review's page and widget, and the evaluation's report, in Chromium. Skipped where there is none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dam_nbdev as dam
from dam_nbdev.labelling.review import Review, second_opinion
from dam_nbdev.labelling.suspicion import suspect

expect = pytest.importorskip("playwright.sync_api").expect
NAME = '<img src=x onerror="document.title=1"> & <b>é.jpg'


def test_pages_stand_alone_and_names_stay_text(tab, tmp_path):
    faces, model = dam.synthetic_faces(30), dam.load()
    faces[4].name = NAME
    faces[4].landmarks[30] += (25, 0)
    opinions = [second_opinion(model, face) for face in faces]
    Review(faces, faces, opinions, suspect(faces.landmarks, opinions)).save(tmp_path / "review.html", title=NAME)
    dam.write_report(dam.evaluate(model, faces), tmp_path / "report.html", title=NAME, worst=30)
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    for name in ("review.html", "report.html"):
        tab.goto((tmp_path / name).as_uri())
        assert tab.title() == NAME and tab.locator("img, script").count() == 0
        figure = tab.locator("figure", has_text=NAME)
        assert figure.locator("[data-point]").first.get_attribute("data-point") == "30"
        assert figure.locator("image").bounding_box()["width"] > 300
        tab.locator("summary").last.click()
        expect(tab.get_by_role("cell", name=NAME)).to_be_visible()
    assert not complaints and [url for url in requests if not url.startswith(("data:", "file:"))] == []


def test_the_widget_mends_and_saves(tab, lab, tmp_path):
    code = f"""
import dam_nbdev as dam
from dam_nbdev.labelling.editor import Case, Editor
faces = dam.load_dataset("labels.csv")
faces[0].name = {NAME!r}
Editor(faces, [Case(face, face.landmarks + 2, [30], "check point 30") for face in faces])
"""
    dam.save_dataset(dam.synthetic_faces(2), tmp_path / "labels.csv")
    (output,) = lab([code])
    expect(output).to_contain_text(f"1 of 2: {NAME}")
    output.get_by_role("button", name="Accept marked").click()
    expect(output).to_contain_text("(corrected)")
    output.get_by_role("button", name="Next").click()
    expect(output).to_contain_text("2 of 2")

    def centre(point):
        box = output.locator("circle", has=tab.get_by_text(f"label {point}", exact=True)).bounding_box()
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    chin, nose = centre(8), centre(33)
    tab.mouse.move(*chin)
    tab.mouse.down()
    tab.mouse.move(*nose, steps=4)
    tab.mouse.up()
    expect(output).to_contain_text("(corrected)")
    output.get_by_role("button", name="Save").click()
    expect(output).to_contain_text("Saved to reviewed.csv, with 2 corrected")

    expected = dam.load_dataset(tmp_path / "labels.csv").landmarks
    expected[0, 30] += 2
    expected[1, 8] = expected[1, 33]
    assert_allclose(dam.load_dataset(tmp_path / "reviewed.csv").landmarks, expected, atol=0.4)
