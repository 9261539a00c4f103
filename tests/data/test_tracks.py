"""Expected values are those from which each table or collection of tracks is built."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fsdelib import read_tracks
from fsdelib.data.tracks import prepare_tracks

pytestmark = pytest.mark.filterwarnings("error")

FRAMES = {2: [5, 6, 7, 9], 10: [0, 1, 2], 11: [6, 7, 10, 11, 12]}
TABLE = pd.DataFrame(
    [(key, frame) for key, frames in FRAMES.items() for frame in frames],
    columns=["particle", "frame"],
)
TABLE[["x", "y"]] = np.random.default_rng(0).normal(size=(len(TABLE), 2))
SHUFFLED = TABLE.sample(frac=1, random_state=0)
TRACKS = {key: rows.set_index("frame")[["x", "y"]] for key, rows in TABLE.groupby("particle")}
STEPS = [0, 1, 2, 4, 0, 1, 2, 0, 1, 4, 5, 6]


def build_trackpy_table():
    """Lay out the table as `trackpy.filter_stubs` does, with the frame as index and column."""
    table = SHUFFLED.assign(mass=150.5, size=2.5, ecc=0.1, signal=7.5, raw_mass=900, ep=0.2)
    names = ["y", "x", "mass", "size", "ecc", "signal", "raw_mass", "ep", "frame", "particle"]
    return table[names].astype(float).set_index("frame", drop=False)


def build_trackmate_text():
    rows = [
        f"ID{i},{i},{key},3.5,{x!r},{y!r},0.0,{frame * 0.05},{frame},"
        for i, key, frame, x, y in SHUFFLED.itertuples()
    ]
    header = [
        "LABEL,ID,TRACK_ID,QUALITY,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME,MANUAL_COLOR",
        "Label,Spot ID,Track ID,Quality,X,Y,Z,T,Frame,Manual spot color",
        "Label,Spot ID,Track ID,Quality,X,Y,Z,T,Frame,Spot color",
        ",,,(quality),(micron),(micron),(micron),(sec),,",
    ]
    untracked = ["ID90,90,,3.5,1.5,2.5,0.0,0.0,0,", "ID91,91,None,3.5,1.5,2.5,0.0,0.0,0,"]
    return "\n".join([*header, untracked[0], *rows, untracked[1]])


def build_mosaic_text():
    table = TABLE.rename(columns={"particle": "Trajectory", "frame": "Frame"})
    return table.assign(z=0, m0=4.25, NPscore=9.5).to_csv(index_label=" ")


def assert_matches_table(tracks):
    assert_array_equal(tracks.values, TABLE[["x", "y"]])
    assert_array_equal(tracks.steps, STEPS)
    assert_array_equal(tracks.offsets, [0, 4, 7, 12])


@pytest.mark.parametrize(
    "source",
    [
        SHUFFLED,
        SHUFFLED.set_index(["particle", "frame"]),
        SHUFFLED.to_csv(sep=";", decimal=","),
        SHUFFLED.rename(columns={"frame": "t", "x": "X (µm)", "y": "y_px"}).to_csv(index=False),
        build_trackpy_table(),
        build_trackpy_table().to_csv(),
        build_trackmate_text(),
        pd.read_csv(io.StringIO(build_trackmate_text())),
        build_mosaic_text(),
    ],
    ids=range(9),
)
def test_read_tracks_needs_no_options_for_exports(source):
    tracks = read_tracks(io.StringIO(source) if isinstance(source, str) else source)
    assert [(key, type(key)) for key in tracks] == [(2, int), (10, int), (11, int)]
    assert {key: list(track.index) for key, track in tracks.items()} == FRAMES
    assert_matches_table(prepare_tracks(tracks))


def test_read_tracks_takes_times_in_seconds():
    tracks = prepare_tracks(read_tracks(io.StringIO(build_trackmate_text()), time="POSITION_T"))
    assert_matches_table(tracks)
    assert (tracks.dt, tracks.names) == (0.05, ("POSITION_X", "POSITION_Y"))


def test_read_tracks_without_times_counts_rows():
    table = pd.DataFrame({"cell": ["b", "a", "b", None, "a"], "size": [1.5, 2.5, 3.5, 4.5, 0.5]})
    tracks = read_tracks(table, track="cell")
    actual = {key: track["size"].to_dict() for key, track in tracks.items()}
    assert actual == {"a": {0: 2.5, 1: 0.5}, "b": {0: 1.5, 1: 3.5}}


def test_read_tracks_keeps_ids_beyond_double_precision():
    table = TABLE.assign(particle=TABLE.particle + 2**60)
    assert len(read_tracks(io.StringIO(table.to_csv()))) == 3


@pytest.mark.parametrize(
    ("table", "cause", "remedy"),
    [
        (TABLE.rename(columns={"particle": "bead"}), "--track", {"track": "bead"}),
        (TABLE.assign(track_id=1), "--track.*particle, track_id", {"track": "particle"}),
        (TABLE.assign(x_um=TABLE.x / 10), "x, x_um.*--column", {"column": ["x", "y"]}),
        (TABLE.rename(columns={"x": "u", "y": "v"}), "u, v.*--column", {"column": "*"}),
        (
            pd.concat([TABLE.assign(movie=1), TABLE.assign(movie=2)]),
            "--where",
            {"where": {"movie": 2}},
        ),
    ],
)
def test_ambiguous_table_error_names_option(table, cause, remedy):
    with pytest.raises(ValueError, match=cause):
        read_tracks(table)
    assert_matches_table(prepare_tracks(read_tracks(table, **remedy)))


@pytest.mark.parametrize(
    ("convert_index", "dt"),
    [
        (lambda frames: frames, 1),
        (lambda frames: frames.rename(None), 1),
        (lambda frames: 2 * frames, 2),
        (lambda frames: np.round(frames / 24, 3), 1 / 24),
        (lambda frames: pd.to_timedelta(frames * 40, unit="ms"), 0.04),
        (lambda frames: pd.period_range("2020", periods=13, freq="M")[frames], 1),
    ],
)
def test_index_gives_common_grid(convert_index, dt):
    tracks = [track.set_axis(convert_index(track.index))[::-1] for track in TRACKS.values()]
    assert_matches_table(prepare_tracks(tracks))
    assert prepare_tracks(tracks).dt == pytest.approx(dt, rel=0.01)
    assert prepare_tracks(tracks, dt=0.3).dt == 0.3


@pytest.mark.parametrize(
    ("tracks", "expected"),
    [
        (TRACKS, "one row per frame"),
        (read_tracks(TABLE), "one row per frame"),
        ([track.reindex(range(13)).to_numpy() for track in TRACKS.values()], "one row per frame"),
        (read_tracks(TABLE.assign(frame=2 * TABLE.frame)), "one row per 2 frames"),
    ],
)
def test_sampling_with_dt_counts_frames(tracks, expected):
    assert prepare_tracks(tracks, dt=0.05).sampling == f"step 0.05, {expected}, 3 missing"


def test_nan_rows_are_missing_frames():
    tracks = prepare_tracks([track.reindex(range(13)).to_numpy() for track in TRACKS.values()])
    assert_matches_table(tracks)
    assert (tracks.names, tracks.sampling) == (("y1", "y2"), "step 1, 3 missing")


def test_columns_are_aligned_by_name():
    assert_matches_table(prepare_tracks(TRACKS | {10: TRACKS[10][["y", "x"]]}))


def test_row_labels_of_one_table_are_not_frames():
    table = TABLE.sort_values("frame", ignore_index=True)
    with pytest.warns(UserWarning, match="row labels"):
        tracks = prepare_tracks([rows.x for _, rows in table.groupby("particle")])
    assert_array_equal(tracks.steps, [0, 1, 2, 3, 0, 1, 2, 0, 1, 2, 3, 4])


def test_unusable_tracks_are_counted_by_reason():
    track = TRACKS[2]
    unusable = [track[:0], track[:2], track.iloc[[0, 1, 1, 2]], track.assign(y=1.0)]
    tracks = prepare_tracks([*unusable, *TRACKS.values(), track * np.nan])
    assert_matches_table(tracks)
    expected = {"fewer than 3 points": 3, "a repeated frame": 1, "a constant coordinate": 1}
    assert tracks.excluded == expected


@pytest.mark.parametrize(
    ("tracks", "cause"),
    [
        ([], "no tracks"),
        (TABLE, "read_tracks"),
        ([[1, 2], [3, 3, 3]], "1 with fewer than 3 points, 1 with a constant"),
        ({"a": [1, 2, np.inf]}, "'a' has an infinite"),
        ([np.eye(3), np.eye(2)], "Track 1 has 2 coordinates"),
        ([np.eye(3, 40)], "transpose"),
        ([TRACKS[2].reset_index()], "'frame' is a time"),
        ([TRACKS[2], TRACKS[10].rename(columns={"y": "z"})], "has the columns"),
        ([TRACKS[2], TRACKS[10].to_numpy()], "plain arrays"),
        ([TRACKS[2], TRACKS[10].set_axis([0, 1.3, 2.6])], "one common step"),
        ([np.broadcast_to(0.0, 10**9)], "limit"),
        (iter(list, None), "limit"),
    ],
)
def test_invalid_tracks_error_names_cause(tracks, cause):
    with pytest.raises(ValueError, match=cause):
        prepare_tracks(tracks)
